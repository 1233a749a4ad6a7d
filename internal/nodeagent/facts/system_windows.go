package facts

import (
	"fmt"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"
)

// kernel returns the build and its revision, which each monthly update raises.
func kernel() string {
	v := windows.RtlGetVersion()
	build := fmt.Sprintf("%d.%d.%d", v.MajorVersion, v.MinorVersion, v.BuildNumber)
	key, err := registry.OpenKey(registry.LOCAL_MACHINE, `SOFTWARE\Microsoft\Windows NT\CurrentVersion`, registry.QUERY_VALUE)
	if err != nil {
		return build
	}
	defer key.Close()
	revision, _, err := key.GetIntegerValue("UBR")
	if err != nil {
		return build
	}
	return fmt.Sprintf("%s.%d", build, revision)
}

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
