package match

import "testing"

func TestOnlyAWholeTextOrWordMatches(t *testing.T) {
	for text, want := range map[string]bool{"cat": true, "ls": true, "": false, "ca": false, "cats": false, "als": false, "ls\n": false, "cat ls": false} {
		if whole, listed := Whole(`cat|ls`, text), Listed("cat ls\n\ttail", text); whole != want || listed != want {
			t.Errorf("%q: whole is %v and listed is %v", text, whole, listed)
		}
	}
	if !Regexp(`cat|ls`).MatchString("cats") {
		t.Error("Whole's use of a pattern anchored it for Regexp too")
	}
}
