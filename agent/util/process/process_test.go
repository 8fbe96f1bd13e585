package process

import (
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestAChildIsFoundUntilItEnds(t *testing.T) {
	if os.Getenv("JEVCTL_TEST_CHILD") != "" {
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	self, _ := os.Executable()
	child := exec.Command(self, "-test.run="+t.Name())
	child.Env, child.SysProcAttr = append(os.Environ(), "JEVCTL_TEST_CHILD=1"), Detached()
	input, _ := child.StdinPipe()
	defer input.Close()
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	pid := child.Process.Pid
	if p := Find(pid); p.Parent != os.Getpid() || !slices.Contains(List(), p) || !strings.HasPrefix(p.Name, "process.test") {
		t.Errorf("found %+v", p)
	}
	if got := Ancestors(pid); len(got) == 0 || got[0] != os.Getpid() || os.Getppid() > 0 && !slices.Contains(got, os.Getppid()) {
		t.Errorf("the ancestors are %v", got)
	}
	program, _ := os.Stat(Path(pid))
	if own, _ := os.Stat(self); !os.SameFile(program, own) {
		t.Errorf("its program is %q, want %s", Path(pid), self)
	}
	if err := Terminate(child.Process); err != nil {
		t.Fatal(err)
	}
	if _ = child.Wait(); Find(pid) != (Process{}) {
		t.Errorf("after its end, found %+v", Find(pid))
	}
}
