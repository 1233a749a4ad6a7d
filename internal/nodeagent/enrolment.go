package nodeagent

import (
	"errors"
	"io/fs"

	"github.com/attrctl/attrctl/internal/api"
)

// Enrolment returns the name under which the host has enrolled, and a client that
// speaks as it. A host that has not has no name, and is given no credential.
func (c Config) Enrolment() (name string, client *api.Client, err error) {
	cred, err := c.readCredential()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", nil, err
	}
	client, err = c.client(cred)
	return cred.Name, client, err
}
