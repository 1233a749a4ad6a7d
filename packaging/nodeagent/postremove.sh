#!/bin/sh
set -e

case "$1" in
remove | purge | 0) ;;
*) exit 0 ;;
esac

# `nodeagent uninstall` has done this already, unless systemd is not running
# or the service was disabled by hand.
for drop_in in /etc/systemd/system/*.service.d/nodeagent-prestart.conf; do
	rm -f "$drop_in"
	rmdir "${drop_in%/*}" 2>/dev/null || true
done
rm -f /etc/systemd/system/multi-user.target.wants/nodeagent.service
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload || true
fi

if [ "$1" = purge ]; then
	# Tokens, certificates and facts that the site put there are the site's.
	rm -rf /var/lib/nodeagent /etc/nodeagent/nodeagent.yaml /etc/nodeagent/nodeagent.yaml.old*
	rmdir /etc/nodeagent 2>/dev/null || true
fi
