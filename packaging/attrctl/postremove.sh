#!/bin/sh
set -e

if [ -d /run/systemd/system ]; then
	systemctl daemon-reload || true
fi

# The store is the only record of the fleet, so not even a purge deletes it.
if [ "$1" = purge ] && [ -d /var/lib/attrctl ]; then
	echo "Kept /var/lib/attrctl, with the store and the tokens, and the user attrctl."
fi
