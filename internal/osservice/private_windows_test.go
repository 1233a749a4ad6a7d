package osservice

import (
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/windows"
)

func TestAPrivateFolderAdmitsNoOrdinaryUser(t *testing.T) {
	if !windows.GetCurrentProcessToken().IsElevated() {
		t.Skip("this takes an elevated prompt")
	}
	dir := filepath.Join(t.TempDir(), "state")
	if err := makePrivate(dir); err != nil {
		t.Fatal(err)
	}
	sd, err := windows.GetNamedSecurityInfo(dir, windows.SE_FILE_OBJECT, windows.DACL_SECURITY_INFORMATION)
	if err != nil {
		t.Fatal(err)
	}
	list := sd.String()
	for _, group := range []string{"WD", "BU", "AU"} { // everyone, users, authenticated users
		if strings.Contains(list, ";"+group+")") || !strings.Contains(list, ";SY)") {
			t.Fatalf("the access list is %s", list)
		}
	}
}
