// Package agentcfg reads the flags that a Mesos agent would be started with,
// and works out how to change them. It writes nothing itself: an edit is a
// list of files, which the caller puts in place while the agent is stopped.
//
// An error never quotes a flag's value, unless that is attributes or resources.
package agentcfg

import (
	"time"

	"github.com/attrctl/attrctl/attributes"
)

// A Layout is one way of keeping the agent's flags on disk.
type Layout interface {
	// Read returns the flags as Mesos would see them, stray carriage returns
	// and all. What would stop the agent from starting is an error that names
	// the file.
	Read() (Flags, error)

	// Edit returns the files to change so that Read gives the edit. It returns
	// none for what already holds, even if written another way (1.0 for 1).
	Edit(Edit) ([]File, error)

	// RemovedBy returns the latest time at which a flag that Read does not show
	// may have been removed. It is zero if the layout may still be setting the
	// flag in a way that cannot be read, or could never have set it.
	RemovedBy(name string) time.Time
}

// Flags is what the agent would be started with, as far as a layout shows, by
// lower-case flag name. For attributes and resources, file:// is resolved.
type Flags map[string]Flag

// A Flag is the value of one flag, and where it comes from.
type Flag struct {
	Value    string
	Source   string    // the file or directory that holds the value
	Modified time.Time // the newest change to anything that contributes to it
}

// An Edit is a change to the agent's flags.
type Edit struct {
	// Attributes is applied after Flags. Attributes that it does not name stay
	// byte for byte, in order.
	Attributes attributes.Patch

	// Flags holds whole values to set, by flag name. A nil value removes the flag.
	Flags map[string]*string
}

// A File is the next state of one file, in a directory that exists.
type File struct {
	Path   string // with symlinks resolved, unless the file is to be removed
	Data   []byte
	Remove bool
}

const (
	attributesFlag  = "attributes"
	resourcesFlag   = "resources"
	defaultRoleFlag = "default_role"
)
