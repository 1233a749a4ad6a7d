package restart

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/agentcfg"
	"github.com/attrctl/attrctl/resources"
)

// An agent detects GPUs only under this isolator. With it, to name them in the
// resources flag also takes a list of their devices, or the agent exits.
const (
	gpus           = "gpus"
	gpuIsolator    = "gpu/nvidia"
	flagGPUDevices = "nvidia_gpu_devices"
)

// detectsGPUs reports whether an agent whose files name no GPUs would find some.
func detectsGPUs(files agentcfg.Flags, base baseline) bool {
	if isolation, ok := files["isolation"]; ok {
		return strings.Contains(isolation.Value, gpuIsolator)
	}
	// The flag may be given elsewhere. GPUs that no file used to name were detected.
	names, _ := resources.Names(base.Flags[flagResources]) // the agent ran on this text
	return !slices.Contains(names, gpus)
}

// checkGPUs refuses a text for the resources flag that would not give the agent its GPUs.
func (s *survey) checkGPUs(text string, desired resources.List) error {
	if !strings.Contains(s.next("isolation"), gpuIsolator) {
		return nil
	}
	given, err := resources.Parse(text, "*")
	if err != nil {
		return err
	}
	count := given.Reserved().Scalar(gpus)
	devices := strings.FieldsFunc(s.next(flagGPUDevices), func(r rune) bool { return r < '0' || r > '9' })
	switch {
	case count != float64(len(devices)):
		return fmt.Errorf("the agent's flags would name %v GPUs while --%s lists %d, and it would not start; use a dynamic role, "+
			"or edit both flags and run `nodeagent apply`", count, flagGPUDevices, len(devices))
	case count == 0 && strings.Contains(text, gpus) && len(desired.Named(gpus)) > 0:
		return errors.New(`the agent detects no GPUs once the word "gpus" is anywhere in its resources flag; choose another name`)
	}
	return nil
}
