package flagstate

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
	GPUs        = "gpus"
	gpuIsolator = "gpu/nvidia"
	GPUDevices  = "nvidia_gpu_devices"
)

// DetectsGPUs reports whether an agent whose files name no GPUs would find some.
func DetectsGPUs(files agentcfg.Flags, base Baseline) bool {
	if isolation, ok := files["isolation"]; ok {
		return strings.Contains(isolation.Value, gpuIsolator)
	}
	// The flag may be given elsewhere. GPUs that no file used to name were detected.
	names, _ := resources.Names(base.Flags[Resources]) // the agent ran on this text
	return !slices.Contains(names, GPUs)
}

// CheckGPUs refuses a text for the resources flag that would not give the agent its GPUs.
func (s *Snapshot) CheckGPUs(text string, desired resources.List) error {
	if !strings.Contains(s.Next("isolation"), gpuIsolator) {
		return nil
	}
	given, err := resources.Parse(text, "*")
	if err != nil {
		return err
	}
	count := given.Reserved().Scalar(GPUs)
	devices := strings.FieldsFunc(s.Next(GPUDevices), func(r rune) bool { return r < '0' || r > '9' })
	switch {
	case count != float64(len(devices)):
		return fmt.Errorf("the agent's flags would name %v GPUs while --%s lists %d, and it would not start; use a dynamic role, "+
			"or edit both flags and run `nodeagent apply`", count, GPUDevices, len(devices))
	case count == 0 && strings.Contains(text, GPUs) && len(desired.Named(GPUs)) > 0:
		return errors.New(`the agent detects no GPUs once the word "gpus" is anywhere in its resources flag; choose another name`)
	}
	return nil
}
