package service

import (
	"context"
	"errors"
	"fmt"
	"os/user"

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

func schtasks(ctx context.Context, args ...string) error {
	_, err := run(ctx, "schtasks", args...)
	return err
}

func (logonTask) reachable(context.Context) bool { return inAccountHome() }

func (t logonTask) file() File {
	var sid string
	if account, err := user.Current(); err == nil {
		sid = account.Uid
	}
	// A Windows path cannot hold a quote, and %q would double its backslashes.
	arguments := fmt.Sprintf(`service supervise --detach "%s" "%s"`, t.home.Dir, t.home.Codex)
	return File{t.home.Path("logon-task.xml"), fmt.Appendf(nil, taskDefinition,
		xmlText(sid), xmlText(`"`+t.home.Binary()+`"`), xmlText(arguments))}
}

func (t logonTask) files() []File { return []File{t.file()} }

func (t logonTask) install(ctx context.Context) error {
	file := t.file()
	if err := home.WriteFile(file.Path, file.Data); err != nil {
		return err
	}
	// All accounts share the scheduler's names.
	return schtasks(ctx, "/Create", "/F", "/TN", t.uniqueName(), "/XML", file.Path)
}

func (t logonTask) stop(ctx context.Context) error {
	var err error
	if schtasks(ctx, "/Query", "/TN", t.uniqueName()) == nil {
		err = schtasks(ctx, "/Delete", "/F", "/TN", t.uniqueName())
	}
	return errors.Join(err, t.supervisor.stop(ctx))
}

func (t logonTask) uninstall(context.Context) error { return remove(t.file().Path) }
