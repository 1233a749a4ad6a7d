package systemctl

import (
	"slices"
	"testing"
)

func TestAUnitIsReadAsSystemctlShowsIt(t *testing.T) {
	p := Parse(`MainPID=42
ExecStartPre=
ExecStop={ path=/bin/sh ; argv[]=/bin/sh -c . /e ; exec stop ; ignore_errors=no ; start_time=[n/a] ; pid=42 ; code=(null) ; status=0/0 }
ExecStop={ path=/bin/true ; argv[]=/bin/true ; ignore_errors=yes ; pid=0 }
ExecStop={ path=/bin/sh ; argv[]=/bin/sh -c cut short
Environment=A=1 "B=x \"y\" \$z"
EnvironmentFiles=/etc/a b (ignore_errors=no)
EnvironmentFile=/etc/*.env (ignore_errors=yes)
`)
	if p["MainPID"] != "42" || p.Commands("ExecStartPre") != nil {
		t.Errorf("read %q", p)
	}
	commands := []Command{{"/bin/sh -c . /e ; exec stop", false}, {"/bin/true", true}, {"{ path=/bin/sh ; argv[]=/bin/sh -c cut short", false}}
	if got := p.Commands("ExecStop"); !slices.Equal(got, commands) {
		t.Errorf("the commands are %v", got)
	}
	if got := p.Words("Environment"); !slices.Equal(got, []string{"A=1", `B=x "y" $z`}) {
		t.Errorf("the environment is %q", got)
	}
	if got := p.EnvironmentFiles(); !slices.Equal(got, []File{{"/etc/a b", false}, {"/etc/*.env", true}}) {
		t.Errorf("the files are %v", got)
	}
}
