package install

import (
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/windows"
)

func TestAPrivateDirectoryAdmitsNoOrdinaryUser(t *testing.T) {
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
	if windows.NewLazySystemDLL("ntdll.dll").NewProc("wine_get_version").Find() == nil {
		t.Skipf("Wine keeps a Unix mode in place of the list, and shows %s", list)
	}
	for _, group := range []string{"WD", "BU", "AU"} { // everyone, users, authenticated users
		if strings.Contains(list, ";"+group+")") || !strings.Contains(list, ";SY)") {
			t.Fatalf("the access list is %s", list)
		}
	}
}
