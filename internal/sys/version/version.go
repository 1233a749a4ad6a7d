// Package version says which build of the programs this is.
package version

import "runtime/debug"

// release is set by the linker in packaged builds.
var release string

// String returns the release, or else the module's version as Go recorded it.
func String() string {
	if info, ok := debug.ReadBuildInfo(); ok && release == "" {
		return info.Main.Version
	}
	return release
}
