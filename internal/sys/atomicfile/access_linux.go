package atomicfile

import (
	"bytes"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// Linux keeps ACLs and labels in extended attributes.
const (
	accessACL    = "system.posix_acl_access"
	defaultACL   = "system.posix_acl_default"
	nfsACL       = "system.nfs4_acl"
	selinuxLabel = "security.selinux"

	maxAttributeBytes = 64 << 10
)

func copyLabel(to, from string) error { return copyAttribute(to, from, selinuxLabel) }

func copyACL(to, from string) error {
	// The copy may have inherited an ACL that the original does not have.
	if inherited, _ := attribute(to, accessACL); inherited != nil {
		if err := unix.Removexattr(to, accessACL); err != nil {
			return fmt.Errorf("remove %s of %s: %w", accessACL, to, err)
		}
	}
	return errors.Join(copyAttribute(to, from, accessACL), copyAttribute(to, from, nfsACL))
}

func hasDefaultACL(dir string) bool {
	acl, _ := attribute(dir, defaultACL)
	return acl != nil
}

func copyAttribute(to, from, name string) error {
	want, err := attribute(from, name)
	if err != nil || want == nil {
		return err
	}
	// A mount with one label for all its files refuses even that one.
	if have, _ := attribute(to, name); bytes.Equal(have, want) {
		return nil
	}
	if err := unix.Setxattr(to, name, want, 0); err != nil {
		return fmt.Errorf("give %s the %s of %s: %w", to, name, from, err)
	}
	return nil
}

// attribute returns nil if the file, or its file system, has none of that name.
func attribute(path, name string) ([]byte, error) {
	value := make([]byte, maxAttributeBytes)
	n, err := unix.Getxattr(path, name, value)
	switch {
	case errors.Is(err, unix.ENODATA), errors.Is(err, errors.ErrUnsupported):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("read %s of %s: %w", name, path, err)
	}
	return value[:n], nil
}
