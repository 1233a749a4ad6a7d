package diskcheck

import "github.com/moby/sys/mountinfo"

// mounted follows links and consults the mount table, as the agent does.
func mounted(root string) (bool, error) { return mountinfo.Mounted(root) }
