package patches_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"jevctl/patches"
)

func TestBlobIsGits(t *testing.T) {
	if got := patches.Blob([]byte("hello\n")); got != "ce013625030ba8dba906f756967f9e9ca394464a" {
		t.Errorf("got %s", got)
	}
}

func TestManifestCanBeUndone(t *testing.T) {
	for _, pin := range patches.Pins() {
		for _, file := range pin.Files {
			original := []byte(strings.Repeat("line\n", 300))
			file.Blob = patches.Blob(original)
			_, patched, _ := file.Forms(original)
			if back, _, ok := file.Forms(patched); !ok || !bytes.Equal(back, original) || bytes.Equal(patched, original) {
				t.Errorf("the edits to %s do not come out again", file.Path)
			}
		}
	}
}

func TestSealShowsAnyEdit(t *testing.T) {
	source := patches.Pins()[0].Source()
	if !patches.Sealed(source) {
		t.Fatal("the shipped module is not sealed")
	}
	for _, edited := range [][]byte{source[1:], source[:len(source)-2], append(slices.Clip(source), "fn x() {}\n"...), nil} {
		if patches.Sealed(edited) {
			t.Errorf("an edited module of %d bytes counts as sealed", len(edited))
		}
	}
}

func TestEditsUndoExactlyAndNoticeAnyChange(t *testing.T) {
	line := rapid.SampledFrom([]string{"\n", "a\n", "    a\n", "b;\n"})
	text := rapid.Map(rapid.SliceOfN(line, 0, 3), func(lines []string) string { return strings.Join(lines, "") })
	rapid.Check(t, func(t *rapid.T) {
		lines := rapid.SliceOfN(line, 1, 20).Draw(t, "lines")
		original := []byte(strings.Join(lines, ""))
		file := patches.File{Blob: patches.Blob(original)}
		for next := 1; next <= len(lines); {
			edit := patches.Edit{Line: rapid.IntRange(next, len(lines)).Draw(t, "line"), Before: "ours\n" + text.Draw(t, "before"), After: text.Draw(t, "after")}
			edit.Wrap = rapid.IntRange(0, len(lines)+1-edit.Line).Draw(t, "wrap")
			file.Edits, next = append(file.Edits, edit), edit.Line+edit.Wrap+1
		}
		_, patched, _ := file.Forms(original)
		if back, again, ok := file.Forms(patched); !ok || !bytes.Equal(back, original) || !bytes.Equal(again, patched) {
			t.Fatalf("%q came back as %q", patched, back)
		}
		patched[rapid.IntRange(0, len(patched)-1).Draw(t, "byte")] = '!'
		if _, _, ok := file.Forms(patched); ok {
			t.Fatalf("%q was taken for ours", patched)
		}
	})
}

func FuzzForms(f *testing.F) {
	original := []byte("a\nb\nc\n")
	file := patches.File{Blob: patches.Blob(original), Edits: []patches.Edit{{Line: 2, Wrap: 1, Before: "{\n", After: "}\n"}}}
	const patched = "a\n{\n    b\n}\nc\n"
	for _, seed := range []string{string(original), patched, "", "a\n{\nb\n}\nc\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		if _, _, ok := file.Forms([]byte(content)); ok != (content == string(original) || content == patched) {
			t.Errorf("Forms(%q) reports %v", content, ok)
		}
	})
}
