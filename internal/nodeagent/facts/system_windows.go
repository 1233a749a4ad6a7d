package facts

import (
	"fmt"

	"golang.org/x/sys/windows"
)

// distribution tells releases apart by build number: all since 2016 are 10.0.
func distribution() map[string]string {
	const workstation = 1 // VER_NT_WORKSTATION
	v := windows.RtlGetVersion()
	name := "windows-server"
	if v.ProductType == workstation {
		name = "windows"
	}
	return map[string]string{"distro": name, "distro_version": fmt.Sprintf("%d.%d.%d", v.MajorVersion, v.MinorVersion, v.BuildNumber)}
}
