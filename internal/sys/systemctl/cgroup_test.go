package systemctl

import "testing"

func TestTheUnitIsReadFromSystemdsOwnHierarchy(t *testing.T) {
	for cgroups, want := range map[string]string{
		"0::/system.slice/mesos-slave.service\n":                                            "mesos-slave.service",
		"4:memory:/mesos/slave\n1:name=systemd:/system.slice/mesos@1.service/agent\n0::/\n": "mesos@1.service",
		"0::/system.slice/docker-1f2e.scope\n":                                              "",
		"0::/user.slice/user-0.slice/user@0.service/app.slice/term.scope\n":                 "",
		"": "",
	} {
		if got := UnitOf(cgroups); got != want {
			t.Errorf("%q gives %q, want %q", cgroups, got, want)
		}
	}
}
