package server

import (
	"errors"
	"fmt"

	"github.com/attrctl/attrctl/internal/framework"
	"github.com/attrctl/attrctl/internal/framework/marathon"
)

// FrameworksConfig names the frameworks that cannot be found from the master.
type FrameworksConfig struct {
	// Marathon has the URL of each.
	Marathon               []string
	MarathonCredentialFile string
}

func (c FrameworksConfig) adapters() (all []framework.Adapter, _ error) {
	if c.MarathonCredentialFile != "" && len(c.Marathon) == 0 {
		return nil, errors.New("--marathon-credential-file has no use without --marathon")
	}
	for _, address := range c.Marathon {
		adapter, err := marathon.New(address, c.MarathonCredentialFile)
		if err != nil {
			return nil, fmt.Errorf("--marathon: %w", err)
		}
		all = append(all, adapter)
	}
	return all, nil
}
