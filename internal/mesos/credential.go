package mesos

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/attrctl/attrctl/internal/sys/textfile"
)

type credential struct {
	Principal string `json:"principal"`
	Secret    string `json:"secret"`
}

// readCredential reads either form that Mesos does. No error quotes the file.
func readCredential(path string) (credential, error) {
	var c credential
	if path == "" {
		return c, nil
	}
	text, err := textfile.Read(path)
	if err != nil {
		return c, fmt.Errorf("read Mesos credential: %w", err)
	}
	if words := strings.Fields(text); json.Unmarshal([]byte(text), &c) != nil && len(words) == 2 && !strings.HasPrefix(words[0], "{") {
		c = credential{Principal: words[0], Secret: words[1]}
	}
	if c.Principal == "" || c.Secret == "" {
		return credential{}, fmt.Errorf(`%s: want {"principal": "...", "secret": "..."}, or the two on one line`, path)
	}
	return c, nil
}
