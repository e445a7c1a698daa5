#!/bin/sh
# dpkg says remove and rpm 0, unless this is an upgrade.
case "$1" in remove | 0)
	[ ! -d /run/systemd/system ] || systemctl disable --now cdcwatch.service
esac
exit 0
