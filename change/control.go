package change

import "time"

// Control is what may be altered while a change runs.
type Control struct {
	Policy Policy `json:"policy"`
	// Cancel gives the change up. It is ignored from the stop, or the hook, on.
	Cancel bool `json:"cancel,omitempty"`
	// Hold lets the change go no further than deactivating the agent. The
	// deadline starts to run when Hold is first false.
	Hold bool `json:"hold,omitempty"`
	// ReturnLimit is how long the host may take to come back from a hook.
	ReturnLimit time.Duration `json:"return_limit,omitempty"`
	// Unknown means that whoever asked has not been heard from since a crash.
	// The change then does only what it must.
	Unknown bool `json:"-"`
}
