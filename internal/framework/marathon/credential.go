package marathon

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"unicode"

	"github.com/attrctl/attrctl/internal/sys/textfile"
)

// authorization returns the header for a credential file, or "" if there is none. No error quotes the file.
func authorization(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	text, err := textfile.Read(path)
	if err != nil {
		return "", fmt.Errorf("read Marathon credential: %w", err)
	}
	text = strings.TrimSpace(text)
	if token, ok := strings.CutPrefix(text, "token="); ok && token != "" && !strings.ContainsFunc(token, unicode.IsSpace) {
		return text, nil
	}
	user, password := splitCredential(text)
	if user == "" || password == "" || strings.ContainsFunc(user+password, unicode.IsControl) {
		return "", fmt.Errorf(`%s: want one line with user:password or token=TOKEN, or else {"principal": "...", "secret": "..."}`, path)
	}
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password)), nil
}

// splitCredential reads the form of Marathon's --http_credentials, and both of Mesos's --credential.
func splitCredential(text string) (user, password string) {
	switch words := strings.Fields(text); {
	case strings.HasPrefix(text, "{"):
		var c struct{ Principal, Secret string }
		_ = json.Unmarshal([]byte(text), &c) // the caller refuses what is empty
		return c.Principal, c.Secret
	case len(words) == 2 && !strings.Contains(words[0], ":"):
		return words[0], words[1]
	}
	user, password, _ = strings.Cut(text, ":")
	return user, password
}
