#!/bin/sh
# Restarts a daemon that is running, and starts none.
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload
	systemctl try-restart cdcwatch.service || echo "cdcwatch has not started again: see systemctl status cdcwatch" >&2
fi
