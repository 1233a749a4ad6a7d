package change

// Control is what may be altered while a change runs.
type Control struct {
	Policy Policy `json:"policy"`
	// Cancel gives the change up. It is ignored from the stop on.
	Cancel bool `json:"cancel,omitempty"`
	// Hold lets the change go no further than deactivating the agent. The
	// deadline starts to run when Hold is first false.
	Hold bool `json:"hold,omitempty"`
	// Unknown means that whoever asked has not been heard from since a crash.
	// The change then does only what it must.
	Unknown bool `json:"-"`
}
