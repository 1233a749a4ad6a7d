package discover

// RestartCost goes with any advice that takes a restart of the agent by hand.
const RestartCost = "A restart by hand can cost tasks, so make it when the agent has none."

const runFix = "`nodeagent init --fix` sees to that without restarting the agent. It shows its edits, and asks first."

// Advice says how to get past a fault in the way that the agent is run.
func (h Host) Advice() string {
	if f, _ := h.Fix(); len(f.Edits) > 0 {
		return runFix
	}
	return h.restartAdvice()
}

// restartAdvice says what a restart of this agent by hand would cost.
func (h Host) restartAdvice() string {
	const lesser = "loses tasks that are launching or whose framework does not checkpoint, and a task that ends meanwhile may be reported as failed."
	found, _, err := h.Service()
	switch {
	case found.Manager == "systemd" && len(h.Unit.Obstacles) > 0:
		return "Do not restart the agent yet, which may end all its tasks. Even once its stop is safe, a restart by hand " + lesser
	case h.OS == "windows":
		return "Restart the agent only when it has no tasks: an ordinary stop on Windows ends them all, and costs the agent its ID."
	case h.OS != "linux" || err != nil:
		return "Restart the agent only when it has no tasks: how it is stopped could not be checked, and anything but SIGTERM to its process alone may end them all."
	}
	return "A stop of the agent's service leaves tasks running. But a restart by hand " + lesser
}
