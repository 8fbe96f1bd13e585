package hook

// The Codex events that we answer.
const (
	eventSessionStart      = "SessionStart"
	eventUserPromptSubmit  = "UserPromptSubmit"
	eventPermissionRequest = "PermissionRequest"
	eventStop              = "Stop"
	eventInterrupt         = "Interrupt"
	eventSessionEnd        = "SessionEnd"
)

// `jevctl doctor` tries the hook with TrialEvent, which does nothing but bring TrialReply.
const (
	eventTrial = "JevctlDoctor"
	TrialEvent = `{"hook_event_name":"` + eventTrial + `"}`
	TrialReply = `{"systemMessage":"` + eventTrial + `"}`
)

// A Definition is one of our entries in Codex's hooks.json. None has a matcher,
// and each runs `jevctl hook`.
type Definition struct {
	Event         string
	Timeout       int    // seconds, after which Codex kills the hook
	StatusMessage string // left out of the file when empty
}

// Definitions lists the hooks to install. Codex's trust covers every field, so
// changing one makes each user approve that hook again. The timeouts are
// therefore only a backstop, far above the deadlines that the hook sets itself.
func Definitions() []Definition {
	return []Definition{
		{Event: eventSessionStart, Timeout: 30},
		{Event: eventUserPromptSubmit, Timeout: 30},
		{Event: eventPermissionRequest, Timeout: 5},
		{Event: eventStop, Timeout: 3660, StatusMessage: "jevctl: checking the task"},
		// Codex allows these two no more than three seconds.
		{Event: eventInterrupt, Timeout: 3},
		{Event: eventSessionEnd, Timeout: 3},
	}
}
