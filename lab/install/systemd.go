package install

import "context"

// Systemd returns a root folder with Debian's systemd, D-Bus, polkit and rpm. No package script runs, so the machine gets no service.
func (c *Cache) Systemd(ctx context.Context) (string, error) {
	return c.debian(ctx, "systemd", "systemd", "dbus", "dbus-daemon", "dbus-system-bus-common", "polkitd", "rpm",
		// The machine may have these already, in a version that does not match.
		"libsystemd-shared", "libdbus-1-3", "libpolkit-gobject-1-0")
}
