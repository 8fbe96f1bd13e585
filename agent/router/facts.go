package router

import "jevctl/agent/codex"

// Facts is what is known about one call.
type Facts struct {
	Kind codex.Kind
	// Asked is the pair that the user picked in Codex.
	Asked codex.Pair
	Step  codex.Step
	Needs codex.Needs
	// Prompts is what the user typed in this turn. A spawned agent has none.
	Prompts []string
	// Folders are the thread's working folders. They matter only under privacy.exclude.
	Folders []string

	// Catalogue is nil when Codex's models, or its administrator's requirements, are unknown.
	Catalogue codex.Catalogue
	// ReviewRequired lists the models on which an administrator requires Guardian.
	ReviewRequired []string

	// Current served the thread's previous call.
	Current codex.Pair
	// Held is the choice that this turn's tool loop keeps, under scope = "turn".
	Held codex.Pair
	// Rejected lists the pairs that upstream has refused this thread.
	Rejected []codex.Pair
	// Unswitchable means that upstream cannot read this thread's history on another model.
	Unswitchable bool

	// UnderMandate means that the user named a model for the task that this spawned agent works for.
	UnderMandate bool
	// JevDown means that Jev has failed during this task.
	JevDown bool
	// Takeover and FrontierReason come from verification.
	Takeover       bool
	FrontierReason string
}
