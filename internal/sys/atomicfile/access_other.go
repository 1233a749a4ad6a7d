//go:build !linux && !windows

package atomicfile

// Here ACLs and labels are reached only through the C library.

func copyLabel(_, _ string) error { return nil }

func copyACL(_, _ string) error { return nil }

func hasDefaultACL(string) bool { return false }
