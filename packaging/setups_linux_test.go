package main

// A setup is one way in which sites run the agent. Each is modelled on a public
// repository's. In its files and commands, @FLAGS@ stands for the flags that every
// agent needs, @VARS@ for the same as variables, and @EXPORTS@ for those exported.
type setup struct {
	name  string
	files map[string]string
	// These are shell commands. Without them, the setup is the unit mesos-slave.
	start, restart, stop string
	// bare is true if the agent starts with no attributes, and not with zone:z;rack:a.
	bare bool
	// flagDir is true if the wrapper's directory gives the flags.
	flagDir bool
	// refused holds what init must say, if it cannot make the setup safe.
	refused []string
}

const (
	unitFile = "/lib/systemd/system/" + agentUnit

	// container runs a command with process IDs and mounts of its own, as Docker would.
	container = "systemd-run --unit=engine unshare --pid --mount --fork --kill-child --mount-proc "

	supervisordConf = `[supervisord]
nodaemon = true
logfile = /tmp/supervisord.log
[unix_http_server]
file = /run/supervisord.sock
[rpcinterface:supervisor]
supervisor.rpcinterface_factory = supervisor.rpcinterface:make_main_rpcinterface
[supervisorctl]
serverurl = unix:///run/supervisord.sock
[include]
files = programs/*.ini
`
)

var setups = []setup{
	{
		name: "DC/OS",
		files: map[string]string{
			"/lib/systemd/system/dcos-mesos-slave.service": `[Unit]
Requires=dcos-mesos-slave.socket
After=dcos-mesos-slave.socket
[Service]
Restart=always
RestartSec=5
KillMode=control-group
Delegate=true
EnvironmentFile=/opt/mesosphere/etc/mesos-slave-common
EnvironmentFile=-/var/lib/dcos/mesos-slave-common
EnvironmentFile=-/var/lib/dcos/mesos-resources
ExecStart=/usr/sbin/mesos-agent
`,
			"/lib/systemd/system/dcos-mesos-slave.socket": "[Socket]\nListenStream=/run/mesos/agent.sock\n",
			"/opt/mesosphere/etc/mesos-slave-common":      "@VARS@\nMESOS_RECONFIGURATION_POLICY=additive\n",
			"/var/lib/dcos/mesos-slave-common":            "MESOS_ATTRIBUTES=zone:z;rack:a\n",
			"/var/lib/dcos/mesos-resources":               `MESOS_RESOURCES='[{"name":"cpus","type":"SCALAR","scalar":{"value":4}},{"name":"disk","type":"SCALAR","scalar":{"value":1000}}]'` + "\n",
		},
		start:   "systemctl start dcos-mesos-slave",
		restart: "systemctl restart dcos-mesos-slave",
		stop:    "systemctl stop dcos-mesos-slave.socket dcos-mesos-slave",
	},
	{
		name:    "the default KillMode and killall",
		flagDir: true,
		files:   map[string]string{unitFile: "[Service]\nExecStart=/usr/bin/mesos-init-wrapper slave\nExecStop=/usr/bin/killall -s 15 mesos-agent\nRestart=always\n"},
	},
	{
		name:    "the wrapper under runit",
		flagDir: true,
		files:   map[string]string{"/srv/runit/mesos-slave/run": "#!/bin/sh\nexec 2>&1\nexec chpst -o 8192 /usr/bin/mesos-init-wrapper slave\n"},
		start:   "systemd-run --unit=runsvdir runsvdir -P /srv/runit",
		restart: "sv restart /srv/runit/mesos-slave",
		stop:    "systemctl kill --signal=KILL runsvdir; rm -r /srv/runit",
	},
	{
		name: "a script that sources its settings by a computed path",
		files: map[string]string{
			unitFile: "[Service]\nType=forking\nExecStart=/opt/cookbook/bin/mesos-service slave\n",
			"/opt/cookbook/bin/mesos-service": `#!/bin/bash
prefix=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
deploy_dir=${DEPLOY_DIR:-$prefix/var/mesos/deploy}
launch() {
  . "$deploy_dir/mesos-$1-env.sh"
  /usr/sbin/mesos-$1 2>&1 | logger -t "mesos-$1" &
}
case "$1" in
  master) launch master ;;
  slave) launch slave ;;
esac
`,
			"/opt/cookbook/var/mesos/deploy/mesos-slave-env.sh":  "@EXPORTS@\nexport MESOS_attributes='zone:z;rack:a'\n",
			"/opt/cookbook/var/mesos/deploy/mesos-master-env.sh": "export MESOS_quorum=1\n",
		},
	},
	{
		name: "mesos-daemon.sh, stopped with killall",
		files: map[string]string{
			unitFile: "[Service]\nType=forking\nExecStart=/usr/sbin/mesos-daemon.sh mesos-slave\nExecStop=/usr/bin/killall mesos-slave\nRestart=on-failure\n",
			"/usr/sbin/mesos-daemon.sh": `#!/usr/bin/env bash
root=/usr
daemon=${1}
shift
settings=${root}/etc/mesos/${daemon}-env.sh
test -e ${settings} && . ${settings}
nohup ${root}/sbin/${daemon} ${@} </dev/null >/dev/null 2>&1 &
`,
			"/usr/etc/mesos/mesos-slave-env.sh": "@EXPORTS@\nexport MESOS_attributes=\"zone:z;rack:a\"\n",
		},
	},
	{
		name: "a unit with literal flags",
		files: map[string]string{unitFile: `[Service]
ExecStart=/usr/sbin/mesos-slave \
  @FLAGS@ \
  --attributes="zone:z;rack:a" \
  '--resources=cpus:4;mem:1024;disk:1000'
`},
	},
	{
		name: "a unit that runs a script with literal flags",
		files: map[string]string{
			unitFile: "[Service]\nExecStart=/etc/mesos-chef/mesos-slave\nRestart=always\nRestartSec=20\n",
			"/etc/mesos-chef/mesos-slave": `#!/bin/bash
exec 1> >(exec logger -p user.info -t mesos-slave)
exec 2> >(exec logger -p user.err -t mesos-slave)
exec /usr/sbin/mesos-slave @FLAGS@ \
  --attributes='zone:z;rack:a' \
  --resources='cpus:4;mem:1024;disk:1000'
`,
		},
	},
	{
		name:  "a bare ExecStart",
		bare:  true,
		files: map[string]string{unitFile: "[Service]\nExecStart=/usr/sbin/mesos-agent @FLAGS@\nRestart=on-failure\n"},
	},
	{
		name:    "nohup, with no service",
		start:   "systemd-run --scope --unit=login sh -c \"nohup /usr/sbin/mesos-slave @FLAGS@ '--attributes=zone:z;rack:a' >/dev/null 2>&1 &\"",
		stop:    "systemctl stop login.scope",
		refused: []string{"literal --attributes", "does not belong to a service"},
	},
	{
		name: "a script with no exec",
		files: map[string]string{
			unitFile: "[Service]\nExecStart=/usr/local/bin/run_mesos_worker.sh\nRestart=always\n",
			"/usr/local/bin/run_mesos_worker.sh": `#!/bin/bash
@EXPORTS@
ZONE=$(cat /etc/zone)
mesos-slave --attributes="zone:$ZONE;rack:a" --containerizers=mesos
`,
			"/etc/zone": "z\n",
		},
	},
	{
		name:    "a container",
		start:   container + "env 'MESOS_ATTRIBUTES=zone:z;rack:a' /usr/sbin/mesos-slave @FLAGS@",
		stop:    "systemctl kill --signal=KILL engine",
		refused: []string{"its container's settings", "its stop ends the executors"},
	},
	{
		name: "supervisord in a container",
		files: map[string]string{
			"/srv/supervisor/supervisord.conf":   supervisordConf,
			"/srv/supervisor/programs/mesos.ini": "[program:mesos-slave]\ncommand = /usr/sbin/mesos-slave @FLAGS@ --attributes=zone:z;rack:a\n",
		},
		start:   container + "sh -c 'mount -t tmpfs none /var/lib/mesos && exec supervisord -c /srv/supervisor/supervisord.conf'",
		stop:    "systemctl kill --signal=KILL engine",
		refused: []string{"a file system of its own", "its container's settings", "under supervisord in a container"},
	},
	{
		name: "supervisord on the host",
		files: map[string]string{
			"/srv/supervisor/supervisord.conf":   supervisordConf,
			"/srv/supervisor/programs/mesos.ini": "[program:mesos-slave]\ncommand = /srv/supervisor/agent.sh ; the agent\nautorestart = true\n",
			"/srv/supervisor/agent.sh":           "#!/bin/sh\nexec /usr/sbin/mesos-slave @FLAGS@\n",
		},
		bare:    true,
		start:   "systemd-run --unit=supervisord supervisord -c /srv/supervisor/supervisord.conf",
		restart: "supervisorctl -c /srv/supervisor/supervisord.conf restart mesos-slave",
		stop:    "systemctl kill --signal=KILL supervisord",
	},
}
