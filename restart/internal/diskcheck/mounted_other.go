//go:build !linux

package diskcheck

import "os"

// mounted asks only that root exists, which is all that the agent asks here.
func mounted(root string) (bool, error) {
	_, err := os.Stat(root)
	return err == nil, err
}
