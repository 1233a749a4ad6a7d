package rollout

import (
	"cmp"
	"time"

	"github.com/attrctl/attrctl/internal/api"
)

// Freeze returns the fleet-wide freeze.
func (e *Engine) Freeze() api.Freeze {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.meta.Freeze
}

// SetFreeze stops or allows new grants. Changes under way run to their end.
func (e *Engine) SetFreeze(by Identity, f api.Freeze) (api.Freeze, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	meta := e.meta
	meta.Freeze = api.Freeze{}
	if f.Frozen {
		meta.Freeze = api.Freeze{Frozen: true, Reason: f.Reason, By: by.String(), Since: time.Now()}
	}
	if err := e.commit(e.putMeta(meta)); err != nil {
		return api.Freeze{}, err
	}
	e.Log.Info("freeze", "frozen", f.Frozen, "by", by.String(), "reason", f.Reason)
	message := "lifted by " + by.String()
	if f.Frozen {
		message = frozenBy(meta.Freeze)
	}
	e.emit(api.Event{Type: "freeze", Message: message})
	return meta.Freeze, nil
}

func frozenBy(f api.Freeze) string {
	return "the fleet is frozen by " + f.By + ": " + cmp.Or(f.Reason, "no reason given")
}
