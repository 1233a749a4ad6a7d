package daemon

import (
	"encoding/json"
	"net/http"
	"os"
	"slices"
)

// A Guard checks basic auth, and the ACLs that allow or deny a principal an action outright.
type Guard struct {
	flags       Flags
	credentials []credential
	acls        map[string]json.RawMessage
}

type credential struct{ Principal, Secret string }

// NewGuard reads the ACLs, and the credentials in the file that credentialsFlag names.
func NewGuard(f Flags, credentialsFlag string) Guard {
	var file struct{ Credentials []credential }
	g := Guard{flags: f}
	if path, set := f[credentialsFlag]; set {
		data, err := os.ReadFile(path)
		if err == nil {
			err = json.Unmarshal(data, &file)
		}
		if err != nil {
			Exit("Failed to read credentials file '%s': %v", path, err)
		}
	}
	if acls, set := f["acls"]; set {
		if err := json.Unmarshal([]byte(acls), &g.acls); err != nil {
			Exit("Failed to load flag 'acls': %v", err)
		}
	}
	g.credentials = file.Credentials
	return g
}

// Authenticate returns the caller's principal, which is empty in a realm
// ("readonly" or "readwrite") that is open. When it is not ok, it has answered.
func (g Guard) Authenticate(w http.ResponseWriter, r *http.Request, realm string) (principal string, ok bool) {
	if g.flags["authenticate_http_"+realm] != "true" {
		return "", true
	}
	principal, secret, _ := r.BasicAuth()
	if slices.Contains(g.credentials, credential{principal, secret}) {
		return principal, true
	}
	w.Header().Set("WWW-Authenticate", `Basic realm="mesos-`+realm+`"`)
	Reply{Status: http.StatusUnauthorized, Text: "401 Unauthorized."}.Write(w, "")
	return "", false
}

// Allows applies the first of the action's rules that names the principal.
func (g Guard) Allows(principal, action string) bool {
	var rules []map[string]struct {
		Type   string
		Values []string
	}
	_ = json.Unmarshal(g.acls[action], &rules) // an action without rules is absent
	for _, rule := range rules {
		if subject := rule["principals"]; subject.Values != nil && !slices.Contains(subject.Values, principal) {
			continue
		}
		for _, entity := range rule {
			if entity.Type == "NONE" {
				return false
			}
		}
		return true
	}
	return string(g.acls["permissive"]) != "false"
}
