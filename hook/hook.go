// Package hook answers Codex's hook events: it marks where tasks begin and end,
// has them verified, and tells the user the result.
//
// No failure here reaches Codex as a refusal. The hook never answers an
// approval, and it blocks only a Stop, a bounded number of times, and a prompt that
// would go to another program on our port.
package hook

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"jevctl/agent/control"
	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/store/record"
	"jevctl/agent/store/usercodex"
	"jevctl/hook/verify"
)

// The hook's own deadlines. A healthy agent answers within a millisecond.
const (
	inputDeadline   = 4 * time.Second
	agentDeadline   = 2 * time.Second
	reviveDeadline  = 5 * time.Second
	checkupDeadline = 5 * time.Second
	gitDeadline     = 20 * time.Second
)

// Handler answers hook events for one home.
type Handler struct {
	Home home.Home
	// Revive starts the agent if it should be running, or returns an error that names the repair.
	Revive func(context.Context, home.Home) error
	// Verify runs one verification.
	Verify func(context.Context, verify.Job) verify.Result
}

// Handle reads one event and writes the reply, if there is anything to say. An
// error is only for diagnosis: whatever was written is still a valid reply.
func (h Handler) Handle(ctx context.Context, in io.Reader, out io.Writer) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	e, err := readEvent(ctx, in)
	if err != nil {
		return err
	}
	var remembered error
	if e.Name == eventSessionStart || e.Name == eventUserPromptSubmit {
		writable := append(e.thread().LatestFolders(), e.Dir)
		remembered = errors.Join(usercodex.RememberWritable(h.Home, writable), usercodex.RememberParent(h.Home, e.Dir))
	}
	answer, err := h.answer(ctx, e)
	return errors.Join(remembered, err, h.withNotices(ctx, e, answer).write(out))
}

func (h Handler) answer(ctx context.Context, e event) (reply, error) {
	switch {
	case e.Name == eventTrial:
		return reply{Message: eventTrial}, nil
	case e.Name == eventPermissionRequest:
		return reply{}, h.recordApproval(e)
	case e.AgentID != "":
		// A sub-agent's work is part of the task that started it.
	case e.Name == eventSessionStart:
		return h.startSession(ctx, e)
	case e.Name == eventSessionEnd:
		return reply{}, h.sweep(ctx, e)
	case e.TurnID == "":
	case e.Name == eventUserPromptSubmit:
		return h.submitPrompt(ctx, e)
	case e.Name == eventStop:
		return h.stop(ctx, e)
	case e.Name == eventInterrupt:
		return reply{}, h.interrupt(ctx, e)
	}
	return reply{}, nil
}

func (h Handler) recordApproval(e event) error {
	if !h.settings().Enabled {
		return nil
	}
	r := &record.Hook{SessionID: e.SessionID, Event: e.Name, ToolName: e.ToolName, PermissionMode: e.PermissionMode}
	if e.AgentID == "" {
		r.TaskID = e.TurnID
	}
	return h.append(r)
}

// settings are switched off when the file is unusable; `jevctl status` says why.
func (h Handler) settings() config.Settings {
	settings, _ := config.Load(h.Home.Config())
	return settings
}

// settingsIn are the settings, with the verify.mode of a thread that works in dir.
func (h Handler) settingsIn(dir string) config.Settings {
	settings := h.settings()
	settings.Verify.Mode = verify.ModeIn(settings.Verify, dir)
	return settings
}

func (h Handler) append(r record.Record) error {
	log := record.NewLog(h.Home.Records())
	log.Append(r)
	return log.Flush()
}

// status reports false unless the full agent is up and switched on.
func (h Handler) status(ctx context.Context) (control.Status, bool) {
	ctx, cancel := context.WithTimeout(ctx, agentDeadline)
	defer cancel()
	status, err := control.Client{Socket: h.Home.Socket()}.Status(ctx)
	return status, err == nil && status.Role == control.RoleAgent && status.Enabled
}

func (h Handler) summary(ctx context.Context, taskID string) (record.TaskSummary, error) {
	ctx, cancel := context.WithTimeout(ctx, agentDeadline)
	defer cancel()
	return control.Client{Socket: h.Home.Socket()}.Task(ctx, taskID)
}
