//go:build !linux

package fix

// checkReach has nothing to check, since only Linux hosts are given files.
func checkReach(int, string) error { return nil }
