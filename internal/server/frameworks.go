package server

import (
	"errors"
	"fmt"

	"github.com/attrctl/attrctl/internal/framework"
	"github.com/attrctl/attrctl/internal/framework/marathon"
	"github.com/attrctl/attrctl/internal/framework/spark"
)

// FrameworksConfig names the frameworks that cannot be found from the master.
type FrameworksConfig struct {
	// Marathon has the URL of each.
	Marathon               []string
	MarathonCredentialFile string
}

func (c FrameworksConfig) adapters() ([]framework.Adapter, error) {
	if c.MarathonCredentialFile != "" && len(c.Marathon) == 0 {
		return nil, errors.New("--marathon-credential-file has no use without --marathon")
	}
	all := []framework.Adapter{spark.New()}
	for _, address := range c.Marathon {
		adapter, err := marathon.New(address, c.MarathonCredentialFile)
		if err != nil {
			return nil, fmt.Errorf("--marathon: %w", err)
		}
		all = append(all, adapter)
	}
	return all, nil
}
