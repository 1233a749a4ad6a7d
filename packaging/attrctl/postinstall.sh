#!/bin/sh
set -e

# dpkg runs this after a removal that was refused, too.
[ "$1" != abort-remove ] || exit 0

getent group attrctl >/dev/null || groupadd --system attrctl
getent passwd attrctl >/dev/null ||
	useradd --system --gid attrctl --home-dir /var/lib/attrctl --no-create-home --shell /bin/false attrctl
# systemd before 235 does not make a unit's state directory.
[ -d /var/lib/attrctl ] || install -d -m 0700 -o attrctl -g attrctl /var/lib/attrctl

if [ -d /run/systemd/system ]; then
	systemctl daemon-reload || true
	systemctl try-restart attrctl.service || true
fi

# dpkg passes "configure" and the version before; rpm, how many are installed.
case "$1:${2-}" in
configure: | 1:) echo "To run the server: set its flags in /etc/default/attrctl, then systemctl enable --now attrctl" ;;
esac
