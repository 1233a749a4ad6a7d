package install

import (
	"fmt"
	"os"

	"golang.org/x/sys/windows"
)

// privateSDDL gives a directory and all below it to the system and administrators,
// and inherits nothing. The owner counts too: it may always change the list.
const privateSDDL = "O:BAD:P(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)"

// makePrivate makes dir, and closes it to ordinary users. Windows ignores a
// file's mode, and under ProgramData every user may read files and add them.
func makePrivate(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	sd, err := windows.SecurityDescriptorFromString(privateSDDL)
	if err != nil {
		return err
	}
	owner, _, err := sd.Owner()
	if err != nil {
		return err
	}
	list, _, err := sd.DACL()
	if err != nil {
		return err
	}
	const parts = windows.OWNER_SECURITY_INFORMATION | windows.DACL_SECURITY_INFORMATION | windows.PROTECTED_DACL_SECURITY_INFORMATION
	if err := windows.SetNamedSecurityInfo(dir, windows.SE_FILE_OBJECT, parts, owner, nil, list, nil); err != nil {
		return fmt.Errorf("close %s to ordinary users: %w", dir, err)
	}
	return nil
}
