package agentcfg_test

import (
	"encoding/binary"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/attrctl/attrctl/agentcfg"
)

// envFiles returns a layout whose paths are taken from the root of a tree.
func envFiles(files agentcfg.EnvFiles) func(string) agentcfg.Layout {
	return func(root string) agentcfg.Layout {
		rooted := files
		rooted.Path, rooted.Sources = filepath.Join(root, files.Path), nil
		if files.Resources != "" {
			rooted.Resources = filepath.Join(root, files.Resources)
		}
		if files.WorkDir != "" {
			rooted.WorkDir = filepath.Join(root, files.WorkDir)
		}
		for _, source := range files.Sources {
			rooted.Sources = append(rooted.Sources, filepath.Join(root, source))
		}
		layout, err := agentcfg.EnvFile(rooted)
		if err != nil {
			panic(err)
		}
		return layout
	}
}

// envFile is the layout of one file, "env".
func envFile(dialect string) func(string) agentcfg.Layout {
	return envFiles(agentcfg.EnvFiles{Dialect: dialect, Path: "env"})
}

func rewrites(name, before string, edit agentcfg.Edit, after string) editCase {
	return editCase{name: name, files: tree{"env": before}, edit: edit, want: tree{"env": after}}
}

func refuses(name, text string, parts ...string) editCase {
	return editCase{name: name, files: tree{"env": text}, edit: patch("rack=b"), refused: append(parts, "env")}
}

func TestShellEdits(t *testing.T) {
	b := patch("rack=b")
	const line = "MESOS_ATTRIBUTES=rack:a\n"
	runEdits(t, envFile("shell"), []editCase{
		rewrites("all else survives", "# caf\xe9\r\nulimit -n 8\n\n\texport  A=1 MESOS_ATTRIBUTES=\"x:1.0;rack:a\"  B=$(id) # why\nC=", b,
			"# caf\xe9\r\nulimit -n 8\n\n\texport  A=1 MESOS_ATTRIBUTES=\"x:1.0;rack:b\"  B=$(id) # why\nC="),
		rewrites("bare stays bare", "MESOS_attributes=rack:a", b, "MESOS_attributes=rack:b"),
		rewrites("a semicolon gets quotes", line, patch("z=1"), "MESOS_ATTRIBUTES='rack:a;z:1'\n"),
		rewrites("an empty value", "MESOS_ATTRIBUTES= # none\n", b, "MESOS_ATTRIBUTES=rack:b # none\n"),
		rewrites("code in double quotes", `MESOS_ATTRIBUTES=""`, patch("x=$(id)`id`\"\\"), "MESOS_ATTRIBUTES=\"x:\\$(id)\\`id\\`\\\"\\\\\""),
		rewrites("code in single quotes", `MESOS_ATTRIBUTES=''`, patch("x='$(id)"), `MESOS_ATTRIBUTES='x:'\''$(id)'`),
		rewrites("the last of two lines", line+line, b, line+"MESOS_ATTRIBUTES=rack:b\n"),
		rewrites("continued lines", "MESOS_ATTRIBUTES=\"a:1;\\\nrack:a;\\\nold:1;\\\nz:1\"\n", patch("a=2", "old-", "z=2"), "MESOS_ATTRIBUTES=\"a:2;\\\nrack:a;\\\nz:2\"\n"),
		rewrites("a carriage return is part of the value", "MESOS_ATTRIBUTES='rack:a;z:q'\r\n", b, "MESOS_ATTRIBUTES='rack:b;z:q'\r\n"),
		rewrites("no final newline", "A=1 # one", b, "A=1 # one\nexport MESOS_ATTRIBUTES='rack:b'\n"),
		rewrites("after unset", line+"unset MESOS_ATTRIBUTES\n", patch("z=1"), line+"unset MESOS_ATTRIBUTES\nexport MESOS_ATTRIBUTES='z:1'\n"),
		rewrites("a here-document is text", "cat <<E\n"+line+"E\n", b, "cat <<E\n"+line+"E\nexport MESOS_ATTRIBUTES='rack:b'\n"),
		rewrites("the last attribute leaves the line", line, patch("rack-"), "MESOS_ATTRIBUTES=''\n"),
		rewrites("a removed flag loses every line", "MESOS_PORT=1\nA=1\n export MESOS_PORT=2 # why\n", set("port"), "A=1\n # why\n"),
		rewrites("an optional file that is absent", line+"[ -f /no/such ] && . /no/such\n", b, "MESOS_ATTRIBUTES=rack:b\n[ -f /no/such ] && . /no/such\n"),
		rewrites("all is settled below unknown code", ". $F\nunset MESOS_RESOURCES MESOS_DEFAULT_ROLE\n"+line, b, ". $F\nunset MESOS_RESOURCES MESOS_DEFAULT_ROLE\nMESOS_ATTRIBUTES=rack:b\n"),
		rewrites("a function's return ends only it", "f() { return; }\nf\n"+line, b, "f() { return; }\nf\nMESOS_ATTRIBUTES=rack:b\n"),
		{name: "a missing file", edit: b, want: tree{"env": "export MESOS_ATTRIBUTES='rack:b'\n"}},
		{name: "a sourced file is followed", files: tree{"env": ". ROOT/base\n", "base": "MESOS_attributes=z:1"}, edit: b,
			want: tree{"env": ". ROOT/base\nexport MESOS_attributes='z:1;rack:b'\n"}},
		{name: "a file sourced later wins", files: tree{"env": line + ". ROOT/local\n", "local": "\n" + line}, edit: b, refused: []string{"overridden by line 2", "local"}},
		{name: "and may win", files: tree{"env": line + "true && . ROOT/local\n", "local": line}, edit: b, refused: []string{"cannot tell", "line 1", "local"}},
		{name: "a shared line is not removed", files: tree{"env": "A=1 MESOS_PORT=1"}, edit: set("port"), refused: []string{"line 1", "by hand"}},
		refuses("built from a variable", "R=a\nMESOS_ATTRIBUTES=rack:$R\n", "line 2", "plain value"),
		refuses("appended to", line+"MESOS_ATTRIBUTES+=';z:1'\n", "line 2"),
		refuses("under a condition", line+"if true; then\n"+line+"fi\n", "line 3"),
		refuses("set by a function", "f() { MESOS_ATTRIBUTES=z:1; f; }\n"+line+"f\n", "line 3"),
		refuses("set by a loop", line+"for MESOS_ATTRIBUTES in z:1; do :; done\n", "line 2"),
		refuses("set by printf", line+"printf -v MESOS_ATTRIBUTES z:1\n", "line 2"),
		refuses("no longer exported", line+"export -n MESOS_ATTRIBUTES\n", "line 2"),
		refuses("unknown code", line+"command . \"$F\"\n", "line 2", "any variable"),
		refuses("a file that sources itself", ". ROOT/env\n", "any variable"),
		refuses("the agent has started by then", "exec /usr/sbin/mesos-agent\n", "by hand above"),
		refuses("two spellings", "MESOS_attributes=rack:a\n"+line, "MESOS_attributes at line 1", "MESOS_ATTRIBUTES at line 2"),
		refuses("an unquoted semicolon", "MESOS_ATTRIBUTES=rack:a;z:1\n", "line 1", "put quotes"),
		refuses("a backslash at the end", "A=1\\\n", "backslash"),
		refuses("an open quote", "\nA='1\n", "2:3"),
		refuses("CR alone", "# why\rMESOS_ATTRIBUTES=rack:a\r", "LF line endings"),
		refuses("a byte order mark", "\ufeff"+line, "byte order mark"),
	})
}

func TestSystemdEdits(t *testing.T) {
	b := patch("rack=b")
	runEdits(t, envFile("systemd"), []editCase{
		rewrites("all else survives", "\ufeff# caf\xe9\r\n; x=1\r\nnoise\r\n MESOS_ATTRIBUTES = x:1.0;rack:a \t\r\nB=$(id)", b,
			"\ufeff# caf\xe9\r\n; x=1\r\nnoise\r\n MESOS_ATTRIBUTES = x:1.0;rack:b \t\r\nB=$(id)"),
		rewrites("a first semicolon gets quotes", "MESOS_ATTRIBUTES=a:1\n", b, "MESOS_ATTRIBUTES='a:1;rack:b'\n"),
		rewrites("there are no comments after a value", "MESOS_ATTRIBUTES=a:x # y\n", b, "MESOS_ATTRIBUTES='a:x # y;rack:b'\n"),
		rewrites("code in double quotes", `MESOS_ATTRIBUTES=""`, patch(`x=%h$(id)"\`), `MESOS_ATTRIBUTES="x:%h\$(id)\"\\"`),
		rewrites("code in single quotes", `MESOS_ATTRIBUTES=''`, patch(`x=a'b\c`), `MESOS_ATTRIBUTES='x:a'"'"'b'"\\"'c'`),
		rewrites("continued lines", "MESOS_ATTRIBUTES=a:1;\\\nrack:a\n", b, "MESOS_ATTRIBUTES=a:1;\\\nrack:b\n"),
		rewrites("a new line ends as the others do", "A=1\r\nB=2", b, "A=1\r\nB=2\r\nMESOS_ATTRIBUTES='rack:b'\r\n"),
		rewrites("a line inside a value", "A='\nMESOS_ATTRIBUTES=z:1\n'\n", b, "A='\nMESOS_ATTRIBUTES=z:1\n'\nMESOS_ATTRIBUTES='rack:b'\n"),
		rewrites("a removed flag", "A=1\r\nMESOS_PORT=1\r\nB=2\r\n", set("port"), "A=1\r\nB=2\r\n"),
		refuses("export", "export MESOS_ATTRIBUTES=rack:a\n", "line 1", "dialect shell"),
		refuses("a byte order mark", "\ufeffMESOS_ATTRIBUTES=rack:a\n", "line 1", "byte order mark"),
		refuses("a comment that may go on", "# why \\\nMESOS_ATTRIBUTES=rack:a\n", "line 2", "254"),
		refuses("a backslash at the end", "A=1\\\n", "backslash"),
		refuses("an open quote", "\nA='1\n", "line 2", "never closed"),
		refuses("not UTF-8", "A=caf\xe9\n", "line 1", "UTF-8"),
	})
}

func inUTF16(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestPowerShellEdits(t *testing.T) {
	b := patch("rack=b")
	const line = "$env:MESOS_ATTRIBUTES=\"rack:a\"\r\n"
	const script = "# é\r\n<# $env:MESOS_ATTRIBUTES='x' #>\r\n$env:PATH += \";C:\\$(\"a\")\"; ${Env:MESOS_ATTRIBUTES} = 'rack:a' # it's\r\nWrite-Host $env:MESOS_ATTRIBUTES"
	edited := strings.Replace(script, "rack:a", "rack:b", 1)
	runEdits(t, envFile("powershell"), []editCase{
		rewrites("all else survives", script, b, edited),
		rewrites("UTF-8 with a mark", "\ufeff"+script, b, "\ufeff"+edited),
		rewrites("UTF-16", inUTF16(binary.LittleEndian, script), b, inUTF16(binary.LittleEndian, edited)),
		rewrites("big-endian UTF-16", inUTF16(binary.BigEndian, script), b, inUTF16(binary.BigEndian, edited)),
		rewrites("code in double quotes", "\ufeff"+line, patch("rack=$(id)`\"”\\"), "\ufeff$env:MESOS_ATTRIBUTES=\"rack:`$(id)```\"`”\\\"\r\n"),
		rewrites("code in single quotes", "\ufeff$env:MESOS_ATTRIBUTES=‘’", patch("x='’$(id)"), "\ufeff$env:MESOS_ATTRIBUTES='x:''’’$(id)'"),
		rewrites("a file with no mark stays ASCII", line, patch("rack=Ñ"), "$env:MESOS_ATTRIBUTES=\"rack:$([char]0x00D1)\"\r\n"),
		rewrites("names have no case", line+"$ENV:mesos_attributes='rack:c'", b, line+"$ENV:mesos_attributes='rack:b'"),
		rewrites("a here-string", "$env:MESOS_ATTRIBUTES=@'\nz:1\n'@\n", b, "$env:MESOS_ATTRIBUTES='z:1;rack:b'\n"),
		rewrites("a new line ends as the others do", "$a=1\n$b=2", b, "$a=1\n$b=2\n$env:MESOS_ATTRIBUTES='rack:b'\n"),
		rewrites("a removed flag", "\ufeff$env:MESOS_PORT = 5051\r\n"+line, set("port"), "\ufeff"+line),
		{name: "a missing file", edit: b, want: tree{"env": "$env:MESOS_ATTRIBUTES='rack:b'\r\n"}},
		refuses("built from a variable", "\n$env:MESOS_ATTRIBUTES=\"rack:$r\"", "line 2", "plain value"),
		refuses("joined", "$env:MESOS_ATTRIBUTES='rack:a' +\n';z:1'", "line 1"),
		refuses("appended to", line+"$env:MESOS_ATTRIBUTES += ';z:1'", "line 2"),
		refuses("under a condition", line+"if ($a) {\n"+line+"}", "line 2"),
		refuses("set by a function", "function Set-It {"+line+"}\n"+line+"set-it", "line 4"),
		refuses("set through the drive", line+"Set-Item Env:\\MESOS_ATTRIBUTES z:1", "line 2"),
		refuses("set through .NET", line+"[Environment]::SetEnvironmentVariable($n, 'z:1')", "line 2", "any variable"),
		refuses("another script", line+". $PSScriptRoot\\more.ps1", "line 2", "any variable"),
		refuses("the agent has started by then", "& C:\\mesos\\mesos-agent.exe\n", "by hand above"),
		refuses("an unknown code page", line+"$a='Ñ'", "line 2", "byte order mark"),
		refuses("an open quote", line+"$a='1", "line 2", "not closed"),
		refuses("half a character", inUTF16(binary.LittleEndian, line)+"x", "UTF-16"),
		refuses("a signature", line+"# SIG # Begin signature block\r\n", "signed"),
	})
}

func TestDCOSSplitFiles(t *testing.T) {
	const (
		cpus = `[{"name":"cpus","type":"SCALAR","scalar":{"value":1}}]`
		more = `[{"name":"cpus","type":"SCALAR","scalar":{"value":2}}]`
	)
	host := func(more ...string) tree {
		files := tree{
			"public":    "MESOS_DEFAULT_ROLE=slave_public\nMESOS_ATTRIBUTES=public_ip:true\nMESOS_RESOURCES=" + cpus + "\n",
			"resources": "MESOS_RESOURCES='" + cpus + "'\n",
		}
		for i := 0; i < len(more); i += 2 {
			files[more[i]] = more[i+1]
		}
		return files
	}
	files := agentcfg.EnvFiles{Dialect: "systemd", Path: "common", Resources: "resources", Sources: []string{"public", "common", "resources", "run"}}
	runEdits(t, envFiles(files), []editCase{
		{name: "public_ip is carried into a new file", files: host(), edit: patch("rack=a"), want: tree{"common": "MESOS_ATTRIBUTES='public_ip:true;rack:a'\n"}},
		{name: "and can be removed", files: host(), edit: patch("public_ip-"), want: tree{"common": "MESOS_ATTRIBUTES=''\n"}},
		{name: "resources stay one line", files: host(), edit: set("resources=" + strings.ReplaceAll(more, ",", ",\n ") + "\n"), want: tree{"resources": "MESOS_RESOURCES='" + more + "'\n"}},
		{name: "their file is never removed", files: host("public", ""), edit: set("resources"), want: tree{"resources": "MESOS_RESOURCES='[]'\n"}},
		{name: "an earlier file's flag is not removed", files: host(), edit: set("default_role"), refused: []string{"line 1", "public", "by hand"}},
		{name: "a later file wins", files: host("run", "\nMESOS_ATTRIBUTES=z:1"), edit: patch("rack=a"), refused: []string{"overridden by line 2", "run"}},
		{name: "another spelling wins from anywhere", files: host("public", "MESOS_attributes=z:1", "common", "MESOS_ATTRIBUTES=z:2"), edit: patch("rack=a"), refused: []string{"MESOS_attributes at line 1", "public"}},
	})

	h := newHost(t, envFiles(files), host())
	if got := h.apply(set("resources=cpus:2;disk:0"))["resources"]; !strings.HasPrefix(got, "MESOS_RESOURCES='[{") || strings.Count(got, "\n") != 1 || !strings.Contains(got, `"disk"`) {
		t.Errorf("text resources were written as %q, want one line of JSON", got)
	}

	files.Resources = ""
	_, err := newHost(t, envFiles(files), host()).Edit(set("resources=" + more))
	wantError(t, err, "overridden by line 1", "the layout's `resources`")
}

func TestEnvFileConfigIsChecked(t *testing.T) {
	for want, files := range map[string]agentcfg.EnvFiles{
		"want shell":    {Dialect: "csh", Path: "a"},
		"not the path":  {Dialect: "shell"},
		"sources lacks": {Dialect: "shell", Path: "a", Sources: []string{"b"}},
	} {
		_, err := agentcfg.EnvFile(files)
		wantError(t, err, want)
	}
}
