package mesossim_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"
)

// An entry is one line of a transcript of real Mesos: a call with its answer, or an observation.
type entry struct {
	To, Get, Location string
	Request, Reply    json.RawMessage
	Status            int

	Step     string
	Observed map[string]json.RawMessage
}

// seen is an observation, under the transcript's own keys.
type seen map[string]any

const uuid = `[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`

// accidents are what differs from one run to the next, or with the test's own framework.
var accidents = []struct {
	pattern *regexp.Regexp
	with    string
}{
	{regexp.MustCompile(uuid + `(-O\d+)?`), "UUID"},
	{regexp.MustCompile(`(localhost|127\.0\.0\.1):\d+`), "ADDRESS"},
	{regexp.MustCompile(`echo \$\$ > .*\.\.\.`), "COMMAND"},
	{regexp.MustCompile(`\[\{"name":"cpus".*\}\]:`), "RESOURCES:"},
}

// volatile fields must be there, with any value.
var volatile = []string{
	"port", "timestamp", "uuid", "status_update_uuid", "registered_time", "reregistered_time",
	"estimated_drain_start_time", "executor_pid", "user", "command",
}

// unmodelled fields are left out of the stand-in's answers.
var unmodelled = []string{"network_infos", "resource_statistics", "offer_constraints", "build_date", "build_time", "build_user"}

func canonicalText(text string) string {
	for _, accident := range accidents {
		text = accident.pattern.ReplaceAllLiteralString(text, accident.with)
	}
	// Mesos lists resources in the order that they were last touched.
	if prefix, list, found := strings.Cut(text, "Incompatible agent resources: "); found {
		return prefix + canonicalText(list)
	}
	if list, wanted, found := strings.Cut(text, " does not contain "); found {
		return strings.Join(slices.Sorted(strings.SplitSeq(list, "; ")), "; ") + " does not contain " + wanted
	}
	return text
}

// canonical drops accidents from decoded JSON, and sorts its lists of objects.
func canonical(tree any) any {
	switch node := tree.(type) {
	case string:
		return canonicalText(node)
	case []any:
		for i := range node {
			node[i] = canonical(node[i])
		}
		slices.SortStableFunc(node, func(a, b any) int {
			if _, isObject := a.(map[string]any); !isObject {
				return 0
			}
			return bytes.Compare(must(json.Marshal(a)), must(json.Marshal(b)))
		})
	case map[string]any:
		if node["hostname"] != nil {
			delete(node, "checkpoint") // of the old SlaveInfo, which mesos-go has no field for
		}
		if node["framework_info"] != nil {
			delete(node, "offered_resources") // a running sum over agents, which loses their ports; "offers" has the same
		}
		if node["executor_id"] != nil {
			delete(node, "type") // mesos-go cannot leave an executor's type unset
		}
		for key, child := range node {
			switch list, isList := child.([]any); {
			case slices.Contains(unmodelled, key), isList && len(list) == 0:
				delete(node, key)
			case slices.Contains(volatile, key):
				node[key] = "present"
			default:
				node[key] = canonical(child)
			}
		}
	}
	return tree
}

func differences(want, got []byte) error {
	var trees [2]any
	for i, data := range [][]byte{want, got} {
		if json.Unmarshal(data, &trees[i]) != nil {
			trees[i] = string(data)
		}
	}
	if diff := cmp.Diff(canonical(trees[0]), canonical(trees[1])); diff != "" {
		return fmt.Errorf("(-transcript +this run)\n%s", diff)
	}
	return nil
}

// next takes the transcript's next line, with this run's IDs and paths in it.
func (s *scenario) next() (e entry) {
	s.t.Helper()
	if len(s.lines) == 0 {
		s.t.Fatal("the transcript has no more lines")
	}
	line := regexp.MustCompile(uuid+`-S`).ReplaceAllLiteralString(s.lines[0], s.masterID+"-S")
	s.lines = s.lines[1:]
	s.check(json.Unmarshal([]byte(strings.NewReplacer(s.renames...).Replace(line)), &e))
	return e
}

func (s *scenario) read(transcript string) {
	s.lines = slices.Collect(strings.Lines(string(must(os.ReadFile("testdata/transcripts/" + transcript + ".jsonl")))))
	s.t.Cleanup(func() {
		if len(s.lines) > 0 && !s.t.Failed() && !s.t.Skipped() {
			s.t.Errorf("%d lines of the transcript were not used", len(s.lines))
		}
	})
}

// skip passes over a line that tells of something that the stand-in does not model.
func (s *scenario) skip(mentions string) {
	s.t.Helper()
	if !strings.Contains(s.lines[0], mentions) {
		s.t.Fatalf("the next line does not mention %s: %s", mentions, s.lines[0])
	}
	s.lines = s.lines[1:]
}

type answer struct {
	status         int
	location, body string
}

func (s *scenario) send(e entry) (answer, error) {
	request := must(http.NewRequestWithContext(s.ctx, http.MethodPost, s.urls[e.To]+"/api/v1", bytes.NewReader(e.Request)))
	if e.Get != "" {
		request = must(http.NewRequestWithContext(s.ctx, http.MethodGet, s.urls[e.To]+e.Get, nil))
	}
	request.Header.Set("Content-Type", "application/json")
	request.Close = true
	if s.principal != "" {
		request.SetBasicAuth(s.principal, secret)
	}
	response, err := new(http.Transport).RoundTrip(request)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return answer{response.StatusCode, response.Header.Get("Location"), string(body)}, err
}

// replay makes the transcript's next calls, which must be of the given types, and
// wants the same answers. One that only reads is repeated until the cluster has caught up.
func (s *scenario) replay(types ...string) {
	s.t.Helper()
	for _, name := range types {
		e := s.next()
		if !strings.Contains(string(e.Request)+e.Get, name) {
			s.t.Fatalf("the next line is not %s, but %s%s%s", name, e.Request, e.Get, e.Step)
		}
		attempt := func() error {
			got, err := s.send(e)
			if err != nil {
				return err
			}
			if got.status != e.Status || canonicalText(got.location) != canonicalText(e.Location) {
				return fmt.Errorf("%s: got %+v, want %d %s %s", name, got, e.Status, e.Location, e.Reply)
			}
			if err := differences(e.Reply, []byte(got.body)); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			return nil
		}
		if e.Get != "" || strings.HasPrefix(name, "GET_") {
			s.eventually(attempt)
		} else {
			s.check(attempt())
		}
	}
}

// observe waits until look sees what the transcript's next observation has. Of
// its keys, look may leave out only those that are named here or that repeat a replayed answer.
func (s *scenario) observe(look func() seen, except ...string) {
	s.t.Helper()
	e := s.next()
	if e.Step == "" {
		s.t.Fatalf("the next line is not an observation, but %s", e.Request)
	}
	for _, key := range append(except, "reply", "replies", "seconds", "operator_events") {
		delete(e.Observed, key)
	}
	s.eventually(func() error {
		all, got := look(), seen{}
		for key := range e.Observed {
			if value, looked := all[key]; looked {
				got[key] = value
			}
		}
		if err := differences(must(json.Marshal(e.Observed)), must(json.Marshal(got))); err != nil {
			return fmt.Errorf("%s: %w", e.Step, err)
		}
		return nil
	})
}

// replayed passes over an observation that only repeats answers.
func (s *scenario) replayed(except ...string) {
	s.t.Helper()
	s.observe(func() seen { return nil }, except...)
}
