package script

import (
	"io/fs"
	"strings"
	"testing"
)

// follow runs /opt/m/bin/start, which has the text. Every other file ending in .env exists and is empty.
func follow(text string, args ...string) Trace {
	sh := New(func(path string) (string, error) {
		switch {
		case path == "/opt/m/bin/start":
			return "#!/usr/bin/env bash\n" + text, nil
		case path == "/opt/m/bin/inner":
			return "#!/bin/sh\n. /inner.env\nexec \"$@\"", nil
		case strings.HasSuffix(path, ".env"):
			return "", nil
		}
		return "", fs.ErrNotExist
	}, "/cwd", []string{"EXPORTED=/real"})
	sh.Run(append([]string{"/opt/m/bin/start"}, args...))
	return sh.Trace
}

func TestAPathIsFollowedOnlyIfItIsCertain(t *testing.T) {
	for text, want := range map[string]string{
		`. "$(dirname "$0")/../etc/a.env"`:                                             "/opt/m/etc/a.env",
		"d=`dirname $0`; source $d/a.env":                                              "/opt/m/bin/a.env",
		`d=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." >/dev/null && pwd -P); . $d/a.env`: "/opt/m/a.env",
		`. "$(dirname "$(readlink -f "$0")")/a.env"`:                                   "/opt/m/bin/a.env",
		`. "${0%/*}/a.env"`:                                                            "/opt/m/bin/a.env",
		`P=${1}; shift; test -e /$P.env && . /$P$1.env`:                                "/onetwo.env",
		`: ${D:=/d}; . ${E:-$D}/a.env`:                                                 "/d/a.env",
		`cd /etc; . ./a.env`:                                                           "/etc/a.env",
		`export EXPORTED=$(find-it); . $EXPORTED/a.env`:                                "/real/a.env",
		`one() { . /1.env; }; two() { . /2.env; }; "$2"; mesos-agent`:                  "/2.env",
		`case $1 in two) . /2.env;; o*) . /1.env;; *) . /3.env;; esac`:                 "/1.env",
		`/opt/m/bin/inner mesos-agent`:                                                 "/opt/m/bin/inner /inner.env",
		`/opt/m/bin/inner true`:                                                        "",
		`. $UNSET/a.env`:                                                               "",
		`D=$(find-it); . ${D:-/d}/a.env; . $D/../a.env`:                                "",
		`D=/a; if x; then D=/b; fi; . $D/a.env`:                                        "",
		`for f in /*.env; do . $f; done`:                                               "",
		`. $0; f() { f; f; }; f`:                                                       "",
		`. /a.env; "never closed`:                                                      "/a.env",
	} {
		var got []string
		for _, f := range follow(text, "one", "two").Files[1:] {
			got = append(got, f.Path)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s reads %q, want %q", text, got, want)
		}
	}
}

func TestTheAgentsStartIsToldFromOtherMentionsOfIt(t *testing.T) {
	for text, want := range map[string]string{
		`exec nohup /usr/sbin/mesos-slave --x &`:                                     "/usr/sbin/mesos-slave",
		`B=/sbin; sudo -u mesos env A=1 "$B/mesos-agent" | cat`:                      `"$B/mesos-agent"`,
		`exec chpst -P /usr/sbin/mesos-slave`:                                        "/usr/sbin/mesos-slave",
		`a+=( --"$n"="$v" --$m=1 ); log() { exec "$@"; }; log mesos-agent "${a[@]}"`: `"$@"`,
		`go() { mesos-agent; }; go; go`:                                              "mesos-agent",
		`sudo killall mesos-slave; logger -t mesos-slave`:                            "",
		`sudo -u mesos-agent true; mesos-agent --version`:                            "",
	} {
		var got []string
		for _, l := range follow(text).Launches {
			got = append(got, l.Program.Text)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s starts %q, want %q", text, got, want)
		}
	}
}

func FuzzAnyScriptCanBeFollowed(f *testing.F) {
	f.Add(`a=(1 2); x=${a[@]:1}$((1/0))${1//o/0}; exec mesos-agent "${@:2}" <(y) ~ {1..3} $'\x00' ${!x} ${#@}`)
	f.Add("f() { case $1 in *) . ${0%/*}/a.env;; esac; }\r\nwhile f x; do rm -r $D/meta; done")
	f.Fuzz(func(t *testing.T, text string) {
		trace := follow(text, "one")
		for _, l := range trace.Launches {
			if l.Path == trace.Files[0].Path && !strings.HasPrefix(trace.Files[0].Text[l.Program.Start:], l.Program.Text) {
				t.Errorf("%+v is not where it says", l)
			}
		}
	})
}
