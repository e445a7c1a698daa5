#!/bin/sh
# The state and its user stay even after a purge: it may hold the only copy of a connector's offset.
[ ! -d /run/systemd/system ] || systemctl daemon-reload
exit 0
