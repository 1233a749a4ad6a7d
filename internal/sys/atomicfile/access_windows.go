package atomicfile

import (
	"errors"
	"fmt"

	"golang.org/x/sys/windows"
)

func copyLabel(_, _ string) error { return nil }

// Inheritance is not affected by the mode here.
func hasDefaultACL(string) bool { return false }

func copyACL(to, from string) error {
	descriptor, err := windows.GetNamedSecurityInfo(from, windows.SE_FILE_OBJECT, windows.DACL_SECURITY_INFORMATION)
	if errors.Is(err, errors.ErrUnsupported) || err == nil && descriptor == nil {
		return nil
	} else if err != nil {
		return fmt.Errorf("read the ACL of %s: %w", from, err)
	}
	acl, _, err := descriptor.DACL()
	if err != nil || acl == nil {
		return nil //nolint:nilerr // the file has none, as on FAT
	}
	var parts windows.SECURITY_INFORMATION = windows.DACL_SECURITY_INFORMATION | windows.UNPROTECTED_DACL_SECURITY_INFORMATION
	if control, _, _ := descriptor.Control(); control&windows.SE_DACL_PROTECTED != 0 {
		parts = windows.DACL_SECURITY_INFORMATION | windows.PROTECTED_DACL_SECURITY_INFORMATION
	}
	if err := windows.SetNamedSecurityInfo(to, windows.SE_FILE_OBJECT, parts, nil, nil, acl, nil); err != nil {
		return fmt.Errorf("give %s the ACL of %s: %w", to, from, err)
	}
	return nil
}
