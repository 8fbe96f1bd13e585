package codex

import "testing"

func TestTooOld(t *testing.T) {
	for version, want := range map[string]bool{
		"0.99.0": true, "0.142.5": true, "0.149.9-alpha.1": true,
		"0.150.0": false, "0.177.4": false, "1.0.0": false, "0.0.0": false, "": false, "dev": false,
	} {
		if TooOld(version) != want {
			t.Errorf("TooOld(%q) is %v", version, !want)
		}
	}
}
