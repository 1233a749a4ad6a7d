//go:build !linux

package executors

import (
	"errors"

	"github.com/attrctl/attrctl/change"
)

// Decommission is refused on this system, which does not show whether a JVM would survive the signal.
func (Local) Decommission(string, change.TaskRef, string) error {
	return errors.New("nodeagent can decommission a Spark executor only on Linux")
}
