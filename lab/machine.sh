# Boots systemd in new PID and mount namespaces, on a copy-on-write view of this machine's /usr, /etc and /var.
# Arguments: an empty folder, the unpacked systemd, a cgroup of its own.
set -eu
scratch=$1 unpacked=$2 cgroup=$3 root=$1/root
echo 0 >"$cgroup/cgroup.procs"

mount -t tmpfs tmpfs "$scratch"
mkdir "$root"
mount -t tmpfs -o mode=755 tmpfs "$root"
for dir in usr etc var; do
	mkdir "$root/$dir" "$scratch/$dir" "$scratch/$dir.work"
	mount -t overlay -o "lowerdir=/$dir,upperdir=$scratch/$dir,workdir=$scratch/$dir.work" overlay "$root/$dir"
done
cd "$root"
for dir in bin sbin lib lib64; do ln -s "usr/$dir" "$dir"; done
mkdir dev proc sys run tmp root home
chmod 1777 tmp

# None of this machine's units, jobs or cdcwatch shows through.
for dir in etc/systemd usr/lib/systemd usr/local var/log; do
	mkdir -p "$dir"
	mount -t tmpfs -o mode=755 tmpfs "$dir"
done
tar -C "$unpacked" -c . | tar -x --keep-directory-symlink --no-overwrite-dir
rm -rf usr/lib/systemd/system/*.target.wants usr/lib/systemd/system-generators etc/cdcwatch var/lib/cdcwatch
mkdir -p usr/local/bin
tr -d - </proc/sys/kernel/random/uuid >machine-id
mv machine-id etc/
cat >etc/systemd/system/lab.target <<-END
	[Unit]
	Wants=basic.target systemd-journald.service systemd-sysusers.service dbus.socket dbus.service
END

mount -t tmpfs -o mode=755 tmpfs dev
for device in null zero full random urandom tty; do cp -a "/dev/$device" dev/; done
mkdir dev/pts dev/shm
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
ln -s pts/ptmx dev/ptmx
mount -t tmpfs -o mode=755 tmpfs run
mount -t proc proc proc
mount --bind -o ro proc/sys proc/sys
mount -t sysfs -o ro sysfs sys
pivot_root . home
umount --lazy /home
cd /
mount --make-rshared / # among its own processes only: systemd hands over credentials that way
exec unshare --cgroup sh -ec '
	mount -t cgroup2 cgroup2 /sys/fs/cgroup
	exec env -i container=lab setpriv --bounding-set -sys_time,-sys_module,-sys_rawio,-net_admin,-audit_control,-audit_read \
		/usr/lib/systemd/systemd --unit=lab.target'
