package store_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/attrctl/attrctl/internal/control/store"
	"github.com/attrctl/attrctl/internal/testing/zktest"
)

// The old leader's session lives on and it has yet to look, so only the fence can stop it.
func deposedLeaderWritesNothing(t *testing.T, zoo zktest.Ensemble) {
	for _, writes := range [][]store.Record{nil, {record("nodes", "n", "stale")}, {record("nodes", "n", strings.Repeat("stale", 100_000))}} {
		c := newPlace(zoo)
		old := mustLead(t, c)
		must(t, byHand(t, zoo).Delete(rootOf(c)+"/leader", -1))
		next := mustLead(t, c)
		if err := old.Commit(writes); !errors.Is(err, store.ErrLost) || old.Context().Err() == nil {
			t.Errorf("the old leader got %v, and its term %v", err, old.Err())
		}
		holds(t, next, nil)
	}
}

func lostAnswersAreResolved(t *testing.T, zoo zktest.Ensemble) {
	c, l := through(t, zoo, newPlace(zoo))
	c.SessionTimeout = 20 * time.Second
	term := mustLead(t, c)
	var want []store.Record
	for i, fates := range [][]fate{{delivered}, {requestLost, delivered}, {answerLost, delivered}, {delivered}} {
		sent := 0
		l.set(func() fate {
			sent++
			return fates[min(sent, len(fates))-1]
		})
		want = append(want, record("nodes", fmt.Sprint(i), "1"))
		must(t, term.Commit(want[i:]))
		if l.set(nil); sent != len(fates) {
			t.Errorf("%v took %d round trips", fates, sent)
		}
	}
	holds(t, term, want)
}

// A replica exits on any error but ErrLost.
func throttlingIsTriedAgain(t *testing.T, zoo zktest.Ensemble) {
	c, l := through(t, zoo, newPlace(zoo))
	l.set(func() fate { return throttled })
	if _, err := lead(t, c); !errors.Is(err, store.ErrLost) {
		t.Errorf("got %v", err)
	}
	l.set(nil)
	holds(t, mustLead(t, c), nil)
}

// The next leader finishes the commit, and drops the journal that this one is about to read.
func deposedWhileOpeningIsNoDamage(t *testing.T, zoo zktest.Ensemble) {
	direct, hand := newPlace(zoo), byHand(t, zoo)
	root := rootOf(direct)
	must(t, mustLead(t, direct).Close())
	_, err := hand.Set(root+"/head", []byte(`{"version": 1, "pending": true}`), -1)
	must(t, err)
	c, l := through(t, zoo, direct)
	l.onRead(func(request []byte) {
		if bytes.Contains(request, []byte("/journal")) {
			_, _ = hand.Set(root+"/head", []byte(`{"version": 1, "term": "next"}`), -1) // or else the error below is another
		}
	})
	if _, err := lead(t, c); !errors.Is(err, store.ErrLost) {
		t.Errorf("got %v", err)
	}
}

// The writer is cut off for good at each request of the commit in turn.
func largeCommitIsAtomic(t *testing.T, zoo zktest.Ensemble) {
	before := []store.Record{record("a", "kept", strings.Repeat("1", 300_000)), record("a", "gone", strings.Repeat("2", 200_000))}
	after := []store.Record{record("a", "kept", strings.Repeat("3", 150_000)), record("b", "empty", ""), record("b", "new", strings.Repeat("4", 400_000))}
	hand, outcomes := byHand(t, zoo), ""
	for cut, whole := 0, false; !whole; cut++ {
		direct := newPlace(zoo)
		c, l := through(t, zoo, direct)
		term := mustLead(t, c)
		must(t, term.Commit(before))
		sent := 0
		l.set(func() fate {
			if sent++; sent <= cut {
				return delivered
			}
			l.cutOff()
			go term.Close()
			return requestLost
		})
		whole = term.Commit(append([]store.Record{{Kind: "a", Name: "gone"}}, after...)) == nil
		must(t, hand.Delete(rootOf(c)+"/leader", -1)) // as the end of its session would

		next := mustLead(t, direct)
		got, err := next.Load()
		must(t, err)
		want := map[int][]store.Record{len(before): before, len(after): after}[len(got)]
		same(t, got, want)
		holds(t, next, want) // from the znodes this time
		if there, _, err := hand.Exists(rootOf(c) + "/journal"); there || err != nil {
			t.Errorf("the journal is left over: %v", err)
		}
		outcomes += fmt.Sprint(len(got))
	}
	if !strings.HasPrefix(outcomes, "222") || !strings.HasSuffix(outcomes, "333") || strings.Contains(outcomes, "32") {
		t.Errorf("the numbers of records after each cut are %s", outcomes)
	}
}

// A step is a Load, or with to a Commit by a writer that believes the store to hold from.
type step struct {
	from, to string
	failed   bool
}

// A commit that is acknowledged found the store as its writer believed. One that
// failed may take effect at any later time, but only on the same condition.
var register = porcupine.Model{
	Init: func() any { return "" },
	Step: func(state, input, _ any) (bool, any) {
		s := input.(step)
		if state == s.from && s.to != "" {
			return true, s.to
		}
		return state == s.from || s.failed, state
	},
}

type history struct {
	mu           sync.Mutex
	began        time.Time
	steps        []porcupine.Operation
	terms, fails int
}

func (h *history) add(call time.Time, s step) {
	op := porcupine.Operation{Input: s, Call: int64(call.Sub(h.began)), Return: int64(time.Since(h.began))}
	h.mu.Lock()
	defer h.mu.Unlock()
	if s.failed {
		op.Return = math.MaxInt64
		h.fails++
	}
	if s.to == "" {
		h.terms++
	}
	h.steps = append(h.steps, op)
}

func (h *history) load(t *testing.T, term *store.Term) (held string, ok bool) {
	call := time.Now()
	records, err := term.Load()
	if err != nil {
		return "", false
	}
	for _, r := range records {
		value := strings.TrimSpace(string(r.Value))
		if len(records) != 3 || held != "" && held != value {
			t.Errorf("half of a commit: %d records, with %q and %q", len(records), held, value)
		}
		held = value
	}
	h.add(call, step{from: held})
	return held, true
}

// serve behaves as the control plane does: it loads once, and then trusts its memory.
func (h *history) serve(t *testing.T, term *store.Term, random *rand.Rand) {
	defer term.Close()
	held, ok := h.load(t, term)
	for tick := time.Tick(5 * time.Millisecond); ok; <-tick {
		next, padding := fmt.Sprint(random.Uint64()), ""
		if random.IntN(8) == 0 {
			padding = strings.Repeat(" ", 140_000)
		}
		call := time.Now()
		ok = term.Commit([]store.Record{record("a", "1", next+padding), record("a", "2", next), record("b", "1", next+padding)}) == nil
		h.add(call, step{from: held, to: next, failed: !ok})
		held = next
	}
}

func historyIsLinearizable(t *testing.T, zoo zktest.Ensemble) {
	place, hand, h := newPlace(zoo), byHand(t, zoo), &history{began: time.Now()}
	place.SessionTimeout = time.Second
	ctx, stop := context.WithTimeout(t.Context(), 2*time.Minute)
	defer stop()
	var writers sync.WaitGroup
	var mu sync.Mutex
	faults := 0
	for id := range uint64(3) {
		c, l := through(t, zoo, place)
		sent := 0
		l.set(func() fate {
			if sent++; sent%12 != 0 {
				return delivered
			}
			mu.Lock()
			faults++
			turn := faults
			mu.Unlock()
			switch turn % 8 {
			case 1:
				return answerLost
			case 2:
				return requestLost
			case 3: // paused past its session, with a write on its way
				time.Sleep(1300 * time.Millisecond)
			case 4: // replaced while it is still finding out what became of a write
				_ = hand.Delete(rootOf(place)+"/leader", -1)
				return answerLost
			default: // replaced without knowing
				_ = hand.Delete(rootOf(place)+"/leader", -1)
				time.Sleep(100 * time.Millisecond)
			}
			h.mu.Lock()
			defer h.mu.Unlock()
			if turn > 16 && h.terms > 10 {
				stop()
			}
			return delivered
		})
		e, err := store.NewEnsemble(c)
		must(t, err)
		writers.Go(func() {
			for random := rand.New(rand.NewPCG(id, 0)); ctx.Err() == nil; {
				term, err := e.Lead(ctx, "http://replica", func(store.Leader) error { return nil })
				if err == nil {
					h.serve(t, term, random)
				} else if ctx.Err() == nil && !errors.Is(err, store.ErrLost) {
					t.Error(err)
					stop()
				}
			}
		})
	}
	writers.Wait()
	place.SessionTimeout = time.Minute
	h.load(t, mustLead(t, place))
	t.Logf("%d steps in %d terms; %d commits failed", len(h.steps), h.terms, h.fails)
	if result := porcupine.CheckOperationsTimeout(register, h.steps, time.Minute); result != porcupine.Ok || h.terms <= 10 {
		t.Errorf("the history is %s: %v", result, h.steps)
	}
}
