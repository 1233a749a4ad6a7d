package statsrelay

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/attrctl/attrctl/internal/stats/wire"
	"github.com/attrctl/attrctl/statsrelay/internal/follow"
)

// The spool has a state for each scope, under the scope's key, and these.
const (
	agentKey      = "\x01agent"
	restingSuffix = "\x01resting"
)

// sweepInterval is how often the offsets of deleted sandboxes are dropped.
const sweepInterval = time.Hour

// savedAgent is what the latest listing said of the agent.
type savedAgent struct {
	Listed     time.Time       `json:"listed"`
	Attributes wire.Attributes `json:"attributes"`
}

// savedScope is a scope in the spool. Tasks are kept so that reading can go on
// while the agent is down, or has forgotten them.
type savedScope struct {
	Users []user       `json:"tasks,omitempty"`
	State follow.State `json:"state"`
	Done  bool         `json:"done,omitempty"`
}

// load returns a scope as it was saved, and reports whether it was.
func (r *reader) load(key string) (saved savedScope, found bool, err error) {
	data, err := r.queue.State(key)
	if data == nil {
		return saved, false, err
	}
	resting, err := r.queue.State(key + restingSuffix)
	if err == nil {
		err = json.Unmarshal(data, &saved)
	}
	if err == nil && resting != nil {
		err = saved.State.Restore(resting)
	}
	if err != nil {
		return saved, false, fmt.Errorf("offsets for %q: %w", key, err)
	}
	return saved, true, nil
}

// restore takes up the sandboxes that were being read. Others stay on disk until they are named again.
func (r *reader) restore() error {
	var keys []string
	err := r.queue.States(func(key string, data []byte) error {
		if key == agentKey {
			return json.Unmarshal(data, &r.agent)
		}
		if strings.Contains(key, keySeparator) && !strings.HasSuffix(key, restingSuffix) {
			keys = append(keys, key)
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, key := range keys {
		saved, _, err := r.load(key)
		if err != nil {
			return err
		}
		if len(saved.Users) > 0 && !saved.Done {
			r.assign(r.addSandbox(saved.Users[0], saved), saved.Users)
		}
	}
	return nil
}

// changedStates encodes what the next commit writes. Nil stands for a state that is to be forgotten.
func (r *reader) changedStates() (states map[string][]byte, err error) {
	states = make(map[string][]byte, len(r.dirty))
	for key, s := range r.dirty {
		if states[key] = nil; s == nil {
			continue
		}
		state := &s.directory.State
		if states[key], err = json.Marshal(savedScope{Users: s.users, State: state.Watched(), Done: !s.awake}); err != nil {
			return nil, err
		}
		resting, err := state.Resting()
		if err != nil {
			return nil, err
		}
		if resting != nil {
			states[key+restingSuffix] = resting
		}
	}
	if r.agentChanged {
		states[agentKey], err = json.Marshal(r.agent)
	}
	return states, err
}

// sweep drops the offsets of sandboxes and volumes that Mesos has deleted.
func (r *reader) sweep() error {
	if time.Since(r.swept) < sweepInterval {
		return nil
	}
	r.swept = time.Now()
	return r.queue.States(func(key string, _ []byte) error {
		if root, _, isSandbox := strings.Cut(key, keySeparator); isSandbox && r.scopes[strings.TrimSuffix(key, restingSuffix)] == nil {
			if _, err := os.Lstat(root); errors.Is(err, fs.ErrNotExist) {
				r.dirty[key] = nil
			}
		}
		return nil
	})
}
