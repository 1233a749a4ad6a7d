#!/bin/sh
set -e

# dpkg runs this after a removal that was refused, too.
[ "$1" != abort-remove ] || exit 0

if [ -d /run/systemd/system ]; then
	systemctl daemon-reload || true
	# In mid-change, the old nodeagent first starts the Mesos agent again, and the
	# new one takes the change up. Neither restarts the agent otherwise.
	systemctl try-restart nodeagent.service || true
fi

if [ ! -e /etc/nodeagent/nodeagent.yaml ]; then
	echo "To set this host up: nodeagent init --fix --server URL --join-token-file FILE; nodeagent install; nodeagent doctor"
elif [ -d /run/systemd/system ] && ! systemctl --quiet is-enabled nodeagent.service; then
	echo "To start nodeagent on the config that is there: nodeagent install"
fi
