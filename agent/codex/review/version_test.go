package review

import "testing"

func TestWhatAVersionMayDo(t *testing.T) {
	for version, want := range map[string][2]bool{
		"": {false, true}, "dev": {false, true}, "0.0.0": {false, true}, "0.99.1": {false, true}, "0.156.1": {true, true}, "0.165.0": {true, true},
		"0.166.0": {true, false}, "0.177.4": {true, false}, "0.178.0-alpha.2": {true, true}, "1.0.0": {true, true},
	} {
		if got := [2]bool{Supported(version), MayReuseApprovals(version)}; got != want {
			t.Errorf("%q: supported, and may reuse approvals: %v", version, got)
		}
	}
}
