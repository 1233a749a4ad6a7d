package operation

import (
	"testing"

	"github.com/attrctl/attrctl/change"
)

func TestTwoTaskPoliciesBecomeOne(t *testing.T) {
	evict, wait, keep := Options{Tasks: change.Evict}, Options{Tasks: change.Wait}, Options{Tasks: change.Keep}
	late := Options{Tasks: change.Evict, EvictAfter: "5m"}
	for name, c := range map[string]struct{ got, want Options }{
		"an amendment keeps what it leaves out":     {late.Amend(evict), late},
		"an amendment to keep drops evict_after":    {late.Amend(keep), keep},
		"a request with no policy inherits it":      {Options{}.Over(late), late},
		"a request to evict does so at once":        {evict.Over(late), evict},
		"a follow-up adds no eviction":              {keep.Restrain(late), keep},
		"a follow-up waits if its request did":      {late.Restrain(wait), wait},
		"a follow-up evicts if both allow it":       {evict.Restrain(late), late},
		"a follow-up with no time to evict waits":   {late.Restrain(Options{Deadline: "1m"}), Options{Tasks: change.Wait, Deadline: "1m"}},
		"a follow-up with time to evict still does": {late.Restrain(Options{Deadline: "6m"}), late.Amend(Options{Deadline: "6m"})},
	} {
		if c.got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, c.got, c.want)
		}
	}
}
