#!/bin/sh
set -e

# An upgrade runs this too. dpkg passes "remove"; rpm, how many will be left.
case "$1" in
remove | 0) ;;
*) exit 0 ;;
esac

# This refuses, and with it the removal, while a change is unfinished. The way
# past that is `nodeagent uninstall --force`, after which there is no service.
if [ -d /run/systemd/system ] && { systemctl --quiet is-enabled nodeagent.service || systemctl --quiet is-active nodeagent.service; }; then
	/usr/bin/nodeagent uninstall
fi
