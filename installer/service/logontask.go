package service

import (
	"context"
	"errors"
	"fmt"
	"os/user"
	"strings"

	"jevctl/agent/store/home"
)

const taskDefinition = `<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <RegistrationInfo><Description>jevctl agent. To remove it, run: jevctl rollback</Description></RegistrationInfo>
  <Triggers><LogonTrigger><UserId>%[1]s</UserId></LogonTrigger></Triggers>
  <Principals>
    <Principal id="user"><UserId>%[1]s</UserId><LogonType>InteractiveToken</LogonType><RunLevel>LeastPrivilege</RunLevel></Principal>
  </Principals>
  <Settings>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
    <Priority>5</Priority>
  </Settings>
  <Actions Context="user">
    <Exec><Command>%[2]s</Command><Arguments>%[3]s</Arguments></Exec>
  </Actions>
</Task>
`

// logonTask starts our supervisor at logon. A Windows service would need an
// administrator and see another account's credentials, and the Task Scheduler
// waits at least a minute before it restarts anything.
type logonTask struct{ supervisor }

func (logonTask) reachable(context.Context) bool { return inAccountHome() }

// A Windows path cannot hold a quote, and %q would double its backslashes.
func (t logonTask) arguments() string {
	return fmt.Sprintf(`service supervise --detach "%s" "%s"`, t.home.Dir, t.home.Codex)
}

func (t logonTask) file() File {
	var sid string
	if account, err := user.Current(); err == nil {
		sid = account.Uid
	}
	return File{t.home.Path("logon-task.xml"), fmt.Appendf(nil, taskDefinition,
		xmlText(sid), xmlText(`"`+t.home.Binary()+`"`), xmlText(t.arguments()))}
}

func (t logonTask) files() []File { return []File{t.file()} }

// runKey holds the commands that Windows runs at logon. It needs no scheduler and no rights.
const runKey = `HKCU\Software\Microsoft\Windows\CurrentVersion\Run`

// install never fails. Where a policy forbids both ways, the supervisor still runs
// now, and after a logon Codex's hooks start it.
func (t logonTask) install(ctx context.Context) error {
	file := t.file()
	written := file.current() || home.WriteFile(file.Path, file.Data) == nil
	// All accounts share the scheduler's names.
	if !written || t.run(ctx, "schtasks", "/Create", "/F", "/TN", t.uniqueName(), "/XML", file.Path) != nil {
		_ = t.run(ctx, "reg", "add", runKey, "/v", t.uniqueName(), "/d", `"`+t.home.Binary()+`" `+t.arguments(), "/f")
	}
	return nil
}

func (t logonTask) scheduled(ctx context.Context) bool {
	listed, _ := t.output(ctx, "schtasks", "/Query", "/TN", t.uniqueName(), "/FO", "LIST") // it fails if there is no such task
	return strings.Contains(listed, t.uniqueName())
}

func (t logonTask) inRunKey(ctx context.Context) bool {
	return t.run(ctx, "reg", "query", runKey, "/v", t.uniqueName()) == nil
}

// RefusedAtLogon reports whether Windows has accepted no way of starting the agent at logon.
func (s Service) RefusedAtLogon(ctx context.Context) bool {
	t, ok := s.manager().(logonTask)
	return ok && !t.scheduled(ctx) && !t.inRunKey(ctx)
}

func (t logonTask) stop(ctx context.Context) error {
	var key error
	task := t.run(ctx, "schtasks", "/Delete", "/F", "/TN", t.uniqueName())
	if task != nil && !t.scheduled(ctx) {
		task = nil
	}
	if t.inRunKey(ctx) {
		key = t.run(ctx, "reg", "delete", runKey, "/v", t.uniqueName(), "/f")
	}
	return errors.Join(task, key, t.supervisor.stop(ctx))
}
