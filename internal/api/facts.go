package api

// Facts are what nodeagent has found out about its host.
type Facts struct {
	Values map[string]string `json:"values"`
	// Problem says why some may be missing. Those are not to be taken as removed.
	Problem string `json:"problem,omitempty"`
}
