package state

import (
	"encoding/json"
	"errors"
	"log/slog"
	"reflect"
	"testing"
	"testing/synctest"
	"time"

	"github.com/attrctl/attrctl/internal/control/store"
)

// A slowDisk has one node, and takes a minute to read.
type slowDisk struct{ disk }

func (*slowDisk) Load() ([]store.Record, error) {
	time.Sleep(time.Minute)
	return []store.Record{
		{Kind: kindMeta, Name: "attrctl", Value: []byte(`{"version": 1}`)},
		{Kind: kindNode, Name: "node1", Value: []byte(`{"name": "node1", "agent_id": "a1"}`)},
	}, nil
}

func TestLoadingTakesNoneOfTheTimeThatNodesGetToReturn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, err := Open(Config{Store: &slowDisk{}, Log: slog.New(slog.DiscardHandler)})
		must(t, err)
		time.Sleep(StartupWait - time.Second)
		for _, over := range []bool{false, true} {
			must(t, s.Write(func(tx *Tx) {
				if vanished := tx.Node("node1").Vanished(); vanished != over {
					t.Errorf("node1 vanished: %v; want %v", vanished, over)
				}
			}))
			time.Sleep(2 * time.Second)
		}
	})
}

// survives fails unless a record loses nothing by being read as a T and written again.
func survives[T any](t *testing.T, stored string) {
	t.Helper()
	var record T
	var got, want any
	must(t, json.Unmarshal([]byte(stored), &record))
	written, err := json.Marshal(record)
	must(t, errors.Join(err, json.Unmarshal(written, &got), json.Unmarshal([]byte(stored), &want)))
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s\nis written back as\n%s", stored, written)
	}
}

// The keys are those of the first release. Several differ from their fields' names.
func TestStoredKeysKeepTheirNames(t *testing.T) {
	survives[SubclusterRecord](t, `{
		"name": "web", "key": "subcluster", "definition": {"size": 2}, "revision": 1, "deleting": true,
		"asked": 2, "halted": "op-1", "passed": ["node1"], "meek": true,
		"override": {"order": 3, "terms": {"tasks": "wait", "deadline": "1m"}, "undo": true, "met": true}}`)
	survives[NodeRecord](t, `{
		"name": "node1", "secret_hash": "00", "spec": {}, "revision": 1, "agent_id": "a1", "attributes": "rack:a",
		"cordon": {"reason": "repair", "by": "admin", "since": "2020-01-01T00:00:00Z"},
		"failed": "2020-01-02T00:00:00Z", "away": "2020-01-03T00:00:00Z",
		"evicted": [{"framework": "f1", "name": "web", "tasks": 3, "until": "2020-01-04T00:00:00Z"}],
		"facts": {"os": "linux"}, "inherited": ["web.1"], "resized": "cpus:2", "hostname": "host1",
		"readmission": {"by": "admin", "until": "2020-01-05T00:00:00Z", "terms": {"tasks": "keep"},
			"revoked": "11", "taken": true, "operation": "op-1", "owed": true}}`)
	survives[NodeChange](t, `{
		"node": "node1", "state": "skipped", "terms": {"tasks": "evict", "evict_after": "5m"}, "regroup": "joins web",
		"premise": {"from": "batch", "definitions": "22", "surplus": true},
		"intent": {"new_id": true}, "inverse": {"action": "uncordon"},
		"attempts": 2, "waited": 1000, "waived": true, "acknowledged": true}`)
	survives[OperationRecord](t, `{
		"id": "op-1", "order": 1, "state": "running", "summary": "resize web", "intent": {}, "undoes": "op-0", "by": "admin",
		"request": {"nodes": ["node1"], "tasks": "evict", "evict_after": "5m"},
		"created": "2020-01-01T00:00:00Z", "queued": "2020-01-02T00:00:00Z", "cancelling": true, "key": "k", "digest": "33",
		"steered": [{"time": "2020-01-03T00:00:00Z", "by": "admin", "verb": "skip", "nodes": ["node1"], "reason": "busy"}],
		"regrouping": {"halts": ["web"], "deletes": ["batch"], "roles": ["web"],
			"before": {"web": {"definition": {"size": 1}, "members": ["node1"], "after": "44"}}}}`)
	survives[RoleQuota](t, `{"set": {"quota": {"limits": {"cpus": 4}}, "weight": 2}, "old_quota": {}, "old_weight": 1}`)
}
