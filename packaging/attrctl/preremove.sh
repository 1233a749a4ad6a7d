#!/bin/sh
set -e

# An upgrade runs this too. dpkg passes "remove"; rpm, how many will be left.
case "$1" in
remove | 0) ;;
*) exit 0 ;;
esac

if [ -d /run/systemd/system ]; then
	systemctl stop attrctl.service || true
fi
systemctl disable attrctl.service 2>/dev/null || true
