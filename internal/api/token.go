package api

// A Caller is whoever holds a token.
type Caller struct {
	Name string `json:"name"`
	Kind string `json:"kind" enum:"admin,viewer,automation"`
}
