package discover

// RestartCost goes with any advice that takes a restart of the agent by hand.
const RestartCost = "A restart by hand can cost tasks, so make it when the agent has none."

// RestartAdvice says what a restart of this agent by hand would cost.
func (h Host) RestartAdvice() string {
	const lesser = "loses tasks that are launching or whose framework does not checkpoint, and a task that ends meanwhile may be reported as failed."
	_, _, err := h.Service()
	switch {
	case h.StopHazard != "":
		return "Do not restart the agent yet, which may end all its tasks: " + h.StopHazard + ".\n" +
			"Fix that, and run this command again. Even then a restart by hand " + lesser
	case h.OS == "windows":
		return "Restart the agent only when it has no tasks: an ordinary stop on Windows ends them all, and costs the agent its ID."
	case h.OS != "linux" || err != nil:
		return "Restart the agent only when it has no tasks: how it is stopped could not be checked, and anything but SIGTERM to its process alone may end them all."
	}
	return "A stop of " + h.Unit.Name + " leaves tasks running. But a restart by hand " + lesser
}
