package daemon

import (
	"cmp"
	_ "embed" // the flag tables
	"encoding/json"
	"fmt"
	"log"
	"net"
	"os"
	"strconv"
	"strings"
	"time"
)

// Every flag that Mesos knows, one a line, with its default if it has one.
var (
	//go:embed agent.flags
	AgentFlags string
	//go:embed master.flags
	MasterFlags string
)

// With clusterdVariable set, the stand-in has these flags of the fork too.
const (
	clusterdVariable = "MESOSSIM_CLUSTERD"
	clusterdFlags    = "cleanup_log_files=0\nhttp_cors_allowed_origins\n"
)

// Flags holds each flag that is set or has a default, as GET_FLAGS prints it.
type Flags map[string]string

// MustLoadFlags reads the arguments and the environment, and exits where Mesos would.
func MustLoadFlags(table string, args []string) Flags {
	log.SetFlags(log.Ltime | log.Lmicroseconds)
	if os.Getenv(clusterdVariable) != "" {
		table += clusterdFlags
	}
	f, err := loadFlags(table, args, os.Environ())
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	return f
}

func loadFlags(table string, args, environ []string) (Flags, error) {
	f, defaults := Flags{}, map[string]string{}
	for line := range strings.Lines(table) {
		name, value, hasDefault := strings.Cut(strings.TrimSpace(line), "=")
		defaults[name] = value
		if hasDefault {
			f[name] = value
		}
	}
	given := map[string]string{}
	for _, arg := range args {
		arg, isFlag := strings.CutPrefix(strings.TrimSpace(arg), "--")
		if !isFlag {
			continue
		}
		name, value, hasValue := strings.Cut(arg, "=")
		name, negated := strings.CutPrefix(strings.ToLower(name), "no-")
		byDefault, known := defaults[name]
		_, repeated := given[name]
		switch {
		case !known:
			return nil, Complaint("Failed to load unknown flag '%s'", name)
		case repeated:
			return nil, Complaint("Flag '%s' is already loaded via name '%[1]s'", name)
		case !isBool(byDefault) && (negated || !hasValue):
			return nil, Complaint("Failed to load non-boolean flag '%s': Missing value", name)
		case isBool(byDefault) && value == "":
			value = strconv.FormatBool(!negated)
		}
		given[name] = value
	}
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		name, prefixed := strings.CutPrefix(name, "MESOS_")
		name = strings.ToLower(name)
		_, known := defaults[name]
		if _, overridden := given[name]; prefixed && known && !overridden {
			given[name] = value
		}
	}
	for name, value := range given {
		if name == "credentials" || name == "http_credentials" { // paths, with or without file://
			f[name] = strings.TrimPrefix(value, "file://")
			continue
		}
		loaded, err := flagValue(value, defaults[name])
		if err == nil && name == "executor_environment_variables" {
			err = json.Unmarshal([]byte(loaded), new(map[string]json.RawMessage))
		}
		if err != nil {
			return nil, Complaint("Failed to load flag '%s': Failed to load value '%s': %w", name, value, err)
		}
		f[name] = loaded
	}
	return f, nil
}

func isBool(value string) bool { return value == "true" || value == "false" }

// flagValue resolves file://, and holds the value to the type of the flag's default.
func flagValue(value, byDefault string) (string, error) {
	if path, ok := strings.CutPrefix(value, "file://"); ok {
		data, err := os.ReadFile(path)
		if err != nil {
			return "", Complaint("Error reading file '%s': %w", path, err)
		}
		value = string(data)
	}
	if isBool(byDefault) {
		value = cmp.Or(map[string]string{"1": "true", "0": "false"}[value], value)
		if !isBool(value) {
			return "", Complaint("Expecting a boolean (e.g., true or false)")
		}
	}
	if _, err := ParseDuration(byDefault); err == nil {
		d, err := ParseDuration(value)
		return FormatDuration(d), err
	}
	return value, nil
}

var durationUnits = []struct {
	name string
	size time.Duration
}{
	{"ns", time.Nanosecond}, {"us", time.Microsecond}, {"ms", time.Millisecond}, {"secs", time.Second},
	{"mins", time.Minute}, {"hrs", time.Hour}, {"days", 24 * time.Hour}, {"weeks", 7 * 24 * time.Hour},
}

// ParseDuration reads a duration such as 15secs.
func ParseDuration(s string) (time.Duration, error) {
	for _, unit := range durationUnits {
		if number, ok := strings.CutSuffix(s, unit.name); ok {
			if n, err := strconv.ParseFloat(number, 64); err == nil {
				return time.Duration(n * float64(unit.size)), nil
			}
		}
	}
	return 0, Complaint("Invalid duration '%s'", s)
}

// FormatDuration takes the largest unit that fits, or the one below it if only that gives a whole number.
func FormatDuration(d time.Duration) string {
	i := len(durationUnits) - 1
	for i > 0 && d < durationUnits[i].size {
		i--
	}
	if i > 0 && d%durationUnits[i].size != 0 && d%durationUnits[i-1].size == 0 {
		i--
	}
	return strconv.FormatFloat(float64(d)/float64(durationUnits[i].size), 'f', -1, 64) + durationUnits[i].name
}

// Duration reads a flag that loadFlags has checked.
func (f Flags) Duration(name string) time.Duration {
	d, _ := ParseDuration(f[name])
	return d
}

// Number exits unless the flag is a whole number.
func (f Flags) Number(name string) int {
	n, err := strconv.Atoi(f[name])
	if err != nil {
		Exit("Failed to load flag '%s': Failed to convert '%s' to number", name, f[name])
	}
	return n
}

// Required exits unless the flag is set.
func (f Flags) Required(name string) string {
	if f[name] == "" {
		Exit("Flag '%s' is required, but it was not provided", name)
	}
	return f[name]
}

// Listen binds --ip and --port. Unlike Mesos, it stays on loopback unless told otherwise.
func (f Flags) Listen() net.Listener {
	l, err := net.Listen("tcp", net.JoinHostPort(cmp.Or(f["ip"], "127.0.0.1"), f["port"]))
	if err != nil {
		Exit("Failed to initialize: Failed to bind: %v", err)
	}
	return l
}
