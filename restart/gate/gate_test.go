package gate

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/restart"
)

// The test binary is also the gate, and the host that is killed.
func TestMain(m *testing.M) {
	if len(os.Args) < 3 || os.Args[1] != "act" {
		os.Exit(m.Run())
	}
	switch role := os.Args[2]; role {
	case "bad flags":
		log.SetFlags(0)
		log.Fatal("-days is missing")
	case "exit":
		os.Exit(3)
	case "chatter":
		fmt.Println("hello")
		time.Sleep(time.Hour)
	case "never serve":
		time.Sleep(time.Hour)
	case "command":
		actAsCommand(os.Args[3:])
	case "host":
		g, err := New(config(os.Args[3:]...))
		if err == nil {
			err = g.Review(context.Background(), plan)
		}
		log.Fatal(err)
	default:
		Serve(actor(role))
	}
}

type actor string

func (a actor) Review(_ context.Context, r Request) Answer {
	switch a {
	case "allow":
		fmt.Println("printing is harmless by now")
		return Allow()
	case "delay":
		return Delay("a backup is running")
	case "refuse":
		return Refuse("never on " + r.Node)
	case "mute":
		return Refuse("")
	case "ramble":
		return Delay("x" + strings.Repeat("é", 100_000))
	case "echo":
		text, _ := json.Marshal(r)
		return Delay(string(text))
	case "environment":
		return Delay("secret=" + os.Getenv("GATE_TEST_SECRET") + ";")
	case "panic":
		panic("out of range")
	case "hang":
		time.Sleep(time.Hour)
	case "spawn and hang":
		spawn(os.Args[3])
		time.Sleep(time.Hour)
	case "spawn and allow":
		spawn(os.Args[3])
		return Allow()
	}
	return Answer{}
}

var plan = change.Change{
	Method:     change.SoftRestart,
	Attributes: []attributes.Difference{{Name: "rack", Old: []string{"a"}, New: []string{"b"}}},
	Tasks:      []change.Affected{{ID: "t1", Framework: "spark", Reason: "may depend on rack", Action: change.Evict}},
}

func self() string {
	path, err := os.Executable()
	if err != nil {
		panic(err)
	}
	return path
}

func node7(context.Context) (string, error) { return "node7", nil }

func config(role ...string) Config {
	return Config{Name: "g", Command: append([]string{self(), "act"}, role...), Timeout: 5 * time.Minute, Node: node7}
}

func review(t *testing.T, c Config) error {
	t.Helper()
	g, err := New(c)
	if err != nil {
		t.Fatal(err)
	}
	return g.Review(t.Context(), plan)
}

func wantDelay(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || errors.Is(err, restart.ErrVetoed) || !strings.HasPrefix(err.Error(), `gate "g" `) || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want a delay that names the gate and says %q", err, text)
	}
}

func TestAllow(t *testing.T) {
	if err := review(t, config("allow")); err != nil {
		t.Fatal(err)
	}
}

func TestRefusalIsAVeto(t *testing.T) {
	for role, want := range map[string]string{"refuse": `gate "g" refused: never on node7`, "mute": `gate "g" refused: it gave no reason`} {
		if err := review(t, config(role)); !errors.Is(err, restart.ErrVetoed) || err.Error() != want {
			t.Errorf("got %v, want the veto %q", err, want)
		}
	}
}

func TestGateSeesTheNodeAndTheWholePlan(t *testing.T) {
	wantDelay(t, review(t, config("echo")), `{"node":"node7","change":{"method":"soft_restart",`+
		`"attributes":[{"name":"rack","old":["a"],"new":["b"]}],`+
		`"tasks":[{"id":"t1","framework":"spark","reason":"may depend on rack","action":"evict"}]}}`)
}

func TestGateDoesNotSeeOurEnvironment(t *testing.T) {
	t.Setenv("GATE_TEST_SECRET", "hunter2")
	wantDelay(t, review(t, config("environment")), "secret=;")
}

func TestAnythingButAnAnswerMeansNotNow(t *testing.T) {
	for role, want := range map[string]string{
		"delay":     "says not now: a backup is running",
		"ramble":    "says not now: x" + strings.Repeat("é", 249) + "...",
		"panic":     "failed: panic: out of range",
		"bad flags": "failed: -days is missing",
		"exit":      "ended without an answer (exit status 3)",
		"zero":      "want a verdict of allow, delay or refuse",
		"chatter":   "",
	} {
		t.Run(role, func(t *testing.T) { wantDelay(t, review(t, config(role)), want) })
	}
}

func TestRepliesFromOtherLanguagesAreChecked(t *testing.T) {
	for _, text := range []string{"", "allow", "null", `{"verdict":"ALLOW"}`, `{"verdict":true}`, `{"verdict":"allow"} x`} {
		if a, err := decodeReply([]byte(text)); err == nil {
			t.Errorf("%q was read as %v", text, a)
		}
	}
	if a, err := decodeReply([]byte(`{"verdict":"allow","added_later":1}`)); err != nil || a != Allow() {
		t.Errorf("got %v, %v", a, err)
	}
}

func TestHangingGateTimesOut(t *testing.T) {
	for _, role := range []string{"hang", "never serve"} {
		c := config(role)
		c.Timeout = 300 * time.Millisecond
		wantDelay(t, review(t, c), "gave no answer in 300ms and was killed")
	}
}

func TestMissingProgramMeansNotNow(t *testing.T) {
	c := config()
	c.Command = []string{filepath.Join(t.TempDir(), "absent")}
	wantDelay(t, review(t, c), "cannot be started")
	c.SHA256 = strings.Repeat("0", 64)
	wantDelay(t, review(t, c), "absent")
}

func TestChecksumIsCheckedAtEachLaunch(t *testing.T) {
	data, err := os.ReadFile(self())
	if err != nil {
		t.Fatal(err)
	}
	c := config("refuse")
	c.SHA256 = fmt.Sprintf("%X", sha256.Sum256(data))
	g, err := New(c)
	if err != nil {
		t.Fatal(err)
	}
	for range 2 {
		if err := g.Review(t.Context(), plan); !errors.Is(err, restart.ErrVetoed) {
			t.Fatalf("got %v, want the program's own answer", err)
		}
	}
	c.SHA256 = strings.Repeat("0", 64)
	wantDelay(t, review(t, c), "does not match the configured sha256")
}

func TestNewRefusesABadConfig(t *testing.T) {
	for want, edit := range map[string]func(*Config){
		"command is missing": func(c *Config) { c.Command = nil },
		"absolute path":      func(c *Config) { c.Command = []string{"window"} },
		"64 hex digits":      func(c *Config) { c.SHA256 = "abcd" },
		`sha256 is "x"`:      func(c *Config) { c.SHA256 = "x" },
		"negative":           func(c *Config) { c.Timeout = -1 },
		"Config.Node":        func(c *Config) { c.Node = nil },
	} {
		c := config("allow")
		edit(&c)
		if _, err := New(c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
