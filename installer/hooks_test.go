package installer

import "testing"

func TestWindowsProgram(t *testing.T) {
	for path, want := range map[string]string{
		`C:\Users\me@corp\jevctl.exe`: `C:\Users\me@corp\jevctl.exe`,
		`C:\Users\A B\jevctl.exe`:     `cmd /c "C:\Users\A B\jevctl.exe"`, // as the first release wrote it, and users have trusted it
		`C:\Users\R&D\jevctl.exe`:     `cmd --% /d /c if 1==1 "C:\Users\R&D\jevctl.exe"`,
		`C:\A (2)\x^y\jevctl.exe`:     `cmd --% /d /c if 1==1 "C:\A (2)\x^y\jevctl.exe"`,
		`C:\$me\jevctl.exe`:           `cmd --% /d /c if 1==1 "C:\$me\jevctl.exe"`,
	} {
		if got := windowsProgram(path); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
