#!/bin/sh
# The group must exist before the files that it owns are unpacked.
set -e
getent group cdcwatch >/dev/null || groupadd --system cdcwatch
getent passwd cdcwatch >/dev/null ||
	useradd --system --gid cdcwatch --no-create-home --home-dir /var/lib/cdcwatch --shell /usr/sbin/nologin cdcwatch
