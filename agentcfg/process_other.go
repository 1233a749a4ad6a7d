//go:build !linux

package agentcfg

func findAgent(string) process { return process{} }

func inspectAgent(int, string) (process, bool) { return process{}, false }
