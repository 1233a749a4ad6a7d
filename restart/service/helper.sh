#!/bin/sh
# Finds the Mesos agent among the processes of a systemd unit, for a unit in which
# systemd cannot. Written by `nodeagent init --fix`; it works without nodeagent.
#
#   list UNIT        prints its process ID, if it runs
#   stop UNIT        sends the agent SIGTERM, and waits until it has gone
#   pid UNIT FILE    waits for the agent to be started, and writes its process ID

unit=$2

agents() {
	for dir in /proc/[0-9]*; do
		read -r name <"$dir/comm" || continue
		case ${name#lt-} in
		mesos-agent | mesos-slave) ;;
		*) continue ;;
		esac
		# A task may run a program of the same name.
		if grep -qF "/$unit" "$dir/cgroup" && ! grep -q MESOS_SANDBOX= "$dir/environ"; then
			echo "${dir#/proc/}"
		fi
	done 2>/dev/null
}

case $1 in
list) agents || true ;;
stop)
	pids=$(agents)
	[ -z "$pids" ] || kill -TERM $pids
	for pid in $pids; do
		while kill -0 "$pid" 2>/dev/null; do sleep 0.05; done
	done
	;;
pid)
	tries=0
	while [ $((tries += 1)) -le 100 ]; do
		for pid in $(agents); do
			# The agent's own forks bear its name until they exec.
			if grep -q '^PPid:.1$' "/proc/$pid/status"; then
				echo "$pid" >"$3"
				exit
			fi
		done
		sleep 0.1
	done
	echo "$unit has started no Mesos agent" >&2
	exit 1
	;;
*) exit 2 ;;
esac
