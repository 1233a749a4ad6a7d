package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"
)

// The znodes under the root.
const (
	headPath    = "/head"
	leaderPath  = "/leader"
	journalPath = "/journal"
	recordsPath = "/records"
)

// layoutVersion rises with any change to the znodes that an older attrctl would misread.
const layoutVersion = 1

// A head is the znode that every write sets, on condition of its version.
type head struct {
	Version int `json:"version"`
	// Term is that of the latest write.
	Term string `json:"term,omitempty"`
	// Pending says that the journal holds a commit which the records may not show yet.
	Pending bool `json:"pending,omitempty"`
	// Leaders are the latest replicas to have led, oldest first. The last has no end while it leads.
	Leaders []PastLeader `json:"leaders,omitempty"`
}

// maxLeaders is more replicas than a cluster has.
const maxLeaders = 8

// A PastLeader is a replica that led until another took over.
type PastLeader struct {
	URL   string    `json:"url"`
	Until time.Time `json:"until,omitzero"`
}

func (h *head) addLeader(url string, now time.Time) {
	if n := len(h.Leaders); n > 0 {
		h.Leaders[n-1].Until = now.UTC()
	}
	h.Leaders = append(slices.DeleteFunc(h.Leaders, func(l PastLeader) bool { return l.URL == url }), PastLeader{URL: url})
	h.Leaders = h.Leaders[max(len(h.Leaders)-maxLeaders, 0):]
}

// PastLeaders returns the other replicas that have led, in the order in which they last did.
func (t *Term) PastLeaders() []PastLeader {
	return slices.DeleteFunc(slices.Clone(t.head.Leaders), func(l PastLeader) bool { return l.URL == t.self.URL })
}

// A Leader is whoever holds the store.
type Leader struct {
	// URL is empty for a command that serves nobody.
	URL string `json:"url,omitempty"`
	// Term is new each time that the lead is taken. Followers sign with it, so it must not be shown.
	Term string `json:"term"`
}

func encode[T head | Leader](v T) []byte {
	data, _ := json.Marshal(v) // neither type can fail
	return data
}

// Lead waits for the lead, and returns the store for as long as that lasts. In
// the meantime it keeps telling follow who leads, which is the zero Leader for
// nobody, and gives up if follow returns an error. With a credential, it closes a
// store that is open.
func (e *Ensemble) Lead(ctx context.Context, url string, follow func(Leader) error) (*Term, error) {
	s, err := e.connect(ctx)
	if err != nil {
		return nil, e.explain(err)
	}
	t := &Term{session: s, self: Leader{URL: url, Term: rand.Text()}}
	// A command that serves nobody closes the store only once no replica holds it.
	if err = s.prepare(); err == nil && url != "" {
		err = s.secure()
	}
	if err == nil {
		err = t.campaign(follow)
	}
	if err == nil {
		t.began = time.Now()
		go t.keepLead()
		err = s.secure()
	}
	if err == nil {
		if err = t.open(); err != nil {
			// What looks like damage may be the work of a leader that has replaced us.
			err = cmp.Or(t.send(), err)
		}
	}
	if err == nil {
		return t, nil
	}
	s.close()
	return nil, e.explain(err)
}

func (e *Ensemble) explain(err error) error {
	switch {
	case errors.Is(err, ErrLost):
	case errors.Is(err, zk.ErrNoAuth):
		err = errors.New("ZooKeeper's ACLs keep us out; pass the --zk-credential-file that the store was made with")
	case errors.Is(err, zk.ErrNoNode):
		err = errors.New("the store's znodes have been deleted; restore a backup to a new path")
	}
	return fmt.Errorf("%s: %w", e, err)
}

func (s *session) create(path string, data []byte) *zk.CreateRequest {
	return &zk.CreateRequest{Path: path, Data: data, Acl: s.acl}
}

func (s *session) leader() (l Leader, err error) {
	data, _, err := s.getLatest(s.root + leaderPath)
	if errors.Is(err, zk.ErrNoNode) {
		return l, nil
	} else if err != nil {
		return l, err
	}
	if json.Unmarshal(data, &l) != nil || l.Term == "" {
		return l, fmt.Errorf("%s%s was not written by attrctl; delete it", s.root, leaderPath)
	}
	return l, nil
}

func (s *session) readHead() (h head, version int32, err error) {
	data, stat, err := s.getLatest(s.root + headPath)
	switch {
	case err != nil:
		return h, 0, err
	case json.Unmarshal(data, &h) != nil || h.Version < 1:
		return h, 0, fmt.Errorf("%s%s was not written by attrctl; give attrctl a path of its own", s.root, headPath)
	case h.Version > layoutVersion:
		return h, 0, fmt.Errorf("written by a newer attrctl (format %d; this one reads up to %d); upgrade attrctl", h.Version, layoutVersion)
	}
	return h, stat.Version, nil
}

// campaign takes the lead and moves the head's version in one step, so from
// that step on no write of an earlier leader can succeed.
func (t *Term) campaign(follow func(Leader) error) error {
	for ; ; t.pause() {
		leader, err := t.leader()
		if err == nil {
			t.head, t.version, err = t.readHead()
		}
		if err == nil {
			err = follow(leader)
		}
		if err != nil {
			return err
		}
		if leader.Term != "" {
			continue
		}
		if t.self.URL != "" {
			t.head.addLeader(t.self.URL, time.Now())
		}
		claim := t.create(t.root+leaderPath, encode(t.self))
		claim.Flags, t.head.Term = zk.FlagEphemeral, t.self.Term
		if err := t.send(claim); !errors.Is(err, errDeposed) && !errors.Is(err, zk.ErrNodeExists) {
			return err
		}
	}
}

var errDeposed = fmt.Errorf("%w: the lead has passed on", ErrLost)

func (t *Term) keepLead() {
	for ; t.Err() == nil; t.pause() {
		if leader, err := t.leader(); err != nil {
			t.stepDown(err)
		} else if leader != t.self {
			t.stepDown(errDeposed)
		}
	}
}

// Exists reports whether there is a store at the path. Lead would make one.
func (e *Ensemble) Exists(ctx context.Context) (there bool, err error) {
	s, err := e.connect(ctx)
	if err == nil {
		defer s.close()
		_, _, err = s.getLatest(s.root + headPath)
	}
	if err != nil && !errors.Is(err, zk.ErrNoNode) {
		return false, e.explain(err)
	}
	return err == nil, nil
}

// prepare makes an empty store, if there is none.
func (s *session) prepare() error {
	if _, _, err := s.getLatest(s.root + headPath); !errors.Is(err, zk.ErrNoNode) {
		return err
	}
	for i, c := range s.root + "/" {
		if c != '/' || i == 0 {
			continue
		}
		// The directories above ours are not ours to close.
		err := s.do(func() error {
			there, _, err := s.conn.Exists(s.root[:i])
			if err == nil && !there {
				_, err = s.conn.Create(s.root[:i], nil, zk.FlagPersistent, zk.WorldACL(zk.PermAll))
			}
			return err
		})
		if err != nil && !errors.Is(err, zk.ErrNodeExists) {
			return err
		}
	}
	names, err := s.children(s.root)
	switch {
	case err != nil:
		return err
	case slices.Contains(names, headPath[1:]): // another replica was quicker
		return nil
	case len(names) > 0:
		return fmt.Errorf("the path holds %q and is not an attrctl store; give attrctl a path of its own", names[0])
	}
	err = s.do(func() (err error) {
		if s.credential != "" {
			_, err = s.conn.SetACL(s.root, s.acl, -1)
		}
		if err == nil {
			_, err = s.conn.Multi(s.create(s.root+headPath, encode(head{Version: layoutVersion})), s.create(s.root+recordsPath, nil))
		}
		return err
	})
	if errors.Is(err, zk.ErrNodeExists) {
		return nil
	}
	return err
}
