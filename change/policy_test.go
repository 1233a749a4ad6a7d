package change

import (
	"strings"
	"testing"
	"time"
)

func TestPolicyRefusesContradictions(t *testing.T) {
	for want, p := range map[string]Policy{
		"want wait, keep, move or evict": {Tasks: "kill"},
		"negative":                       {Deadline: -time.Second},
		"no effect":                      {Tasks: Keep, EvictAfter: time.Second},
		"before the eviction":            {Tasks: Evict, EvictAfter: time.Hour, Deadline: time.Minute},
	} {
		if err := p.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v", p, err)
		}
	}
	if p := (Policy{Tasks: Evict, EvictAfter: time.Hour}); p.Limit() <= p.EvictAfter {
		t.Errorf("the default deadline, %s, passes before the eviction", p.Limit())
	}
}
