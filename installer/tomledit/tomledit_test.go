package tomledit_test

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"jevctl/agent/util/tomlfile"
	"jevctl/installer/tomledit"
	"jevctl/installer/tomledit/tomltest"
)

func key(dotted string) tomledit.Key { return strings.Split(dotted, ".") }

func set(src []byte, k tomledit.Key, raw string) ([]byte, error) {
	return tomledit.Edit(src, func(d *tomledit.Document) { d.Set(k, raw) })
}

func remove(src []byte, k tomledit.Key) ([]byte, error) {
	return tomledit.Edit(src, func(d *tomledit.Document) { d.Delete(k) })
}

func dissolve(src []byte, k tomledit.Key, name string) ([]byte, error) {
	return tomledit.Edit(src, func(d *tomledit.Document) { d.Dissolve(k, name) })
}

func rename(src []byte, k tomledit.Key, name string) ([]byte, error) {
	return tomledit.Edit(src, func(d *tomledit.Document) { d.Rename(k, name) })
}

func TestTheFirstErrorOutlastsLaterChanges(t *testing.T) {
	_, err := tomledit.Edit([]byte("t = 1\n"), func(d *tomledit.Document) {
		d.Set(key("t.k"), "1")
		d.Set(key("u"), "not a value")
		d.Set(key("v"), "1")
	})
	if err == nil || !strings.Contains(err.Error(), "t.k cannot be changed") {
		t.Errorf("got %v", err)
	}
}

func TestSetFollowsTheDocumentsStyle(t *testing.T) {
	for _, c := range []struct{ name, in, key, want string }{
		{"empty", "", "k", "k = 1\n"},
		{"existing", "k  =  [\n 0,\n] # why\n", "k", "k  =  1 # why\n"},
		{"root key stays above tables", "a = 0\n\n# about t\n[t]\n", "k", "a = 0\nk = 1\n\n# about t\n[t]\n"},
		{"schema stays first", "#:schema s\n[t]\n", "k", "#:schema s\nk = 1\n[t]\n"},
		{"BOM, CRLF, no last newline", "\ufeffa = 0\r\nb = 0", "k", "\ufeffa = 0\r\nb = 0\r\nk = 1"},
		{"table", "[t]\na = 0\n\n[u]\n", "t.k", "[t]\na = 0\nk = 1\n\n[u]\n"},
		{"dotted", "t.a = 0\n[u]\n", "t.k", "t.a = 0\nt.k = 1\n[u]\n"},
		{"inline", "t = { a = 0 }\n", "t.u.k", "t = { a = 0, u.k = 1 }\n"},
		{"new table", "a = 0\n", "t.x@y.k", "a = 0\n\n[t.\"x@y\"]\nk = 1\n"},
		{"lookalike in a string", "a = '''\nk = 0\n'''\n", "k", "a = '''\nk = 0\n'''\nk = 1\n"},
	} {
		if got, err := set([]byte(c.in), key(c.key), "1"); err != nil || string(got) != c.want {
			t.Errorf("%s: got %q, %v; want %q", c.name, got, err, c.want)
		}
	}
}

func TestWhatCannotBeEditedIsRefused(t *testing.T) {
	for _, c := range []struct{ in, key, raw, want string }{
		{"a = 1\nb = \n", "k", "1", "line 2"},
		{"a = 1\n\na = 2\n", "k", "1", "line 3"},
		{"\xff\xfea\x00", "k", "1", "not saved as UTF-8"},
		{"t = 1\n", "t.k", "1", "t.k cannot be changed"},
		{"[[t]]\nk = 0\n", "t.k", "1", "t.k cannot be changed"},
		{"", "k", "1\nother = 2", "not a TOML value"},
		{"", "k", "1 # comment", "not a TOML value"},
	} {
		if got, err := set([]byte(c.in), key(c.key), c.raw); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %q, %v; want an error with %q", c.in, got, err, c.want)
		}
	}
}

func TestDeleteKeepsCommentsAndNeighbours(t *testing.T) {
	got, err := remove([]byte("a = 1\n\n[t]\nk = 1\n# mine\n\n[t.u]\nk = 1\n\n[tt]\n"), key("t"))
	if want := "a = 1\n# mine\n\n[tt]\n"; err != nil || string(got) != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestDissolveKeepsWhatWasAppendedToTheFile(t *testing.T) {
	for in, want := range map[string]string{
		"a = 1\n\n[t]\nours = 1\n":        "a = 1\n",
		"a = 1\n\n[t]\nours = 1\nb = 2\n": "a = 1\nb = 2\n",
		"a = 1\n\n[t]\nours = 1\na = 2\n": "a = 1\n\n[t]\na = 2\n",
	} {
		if got, err := dissolve([]byte(in), key("t"), "ours"); err != nil || string(got) != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

// setAndRestore reports the document after setting k and taking that back, or
// the error of a Set that was refused.
func setAndRestore(fail func(...any), doc string, k tomledit.Key, text string) (string, error) {
	original, err := tomledit.Parse([]byte(doc))
	if err != nil {
		return "", err
	}
	earlier := original.Raw(k...)
	out, err := set([]byte(doc), k, tomledit.Quote(text))
	if err != nil {
		return "", err
	}
	if after, _ := tomlfile.Values(out); k.In(after) != text {
		fail("the value was not set in ", string(out))
	}
	if len(k) == 1 {
		out, _ = tomledit.Edit(out, func(d *tomledit.Document) { d.Comment(k, "ours: 1") })
		var rest string
		if out, _ = tomledit.Edit(out, func(d *tomledit.Document) { rest = d.Uncomment("ours:") }); rest != "1" {
			fail("the comment was lost")
		}
	}
	before, _ := tomlfile.Values([]byte(doc))
	switch {
	case earlier != "":
		out, err = set(out, k, earlier)
	case k.Parent().In(before) == nil:
		out, err = remove(out, k.Parent())
	default:
		out, err = remove(out, k)
		// A table that others only implied has gained a header, which Delete keeps.
		if header := "[" + k.Parent().String() + "]"; strings.HasSuffix(strings.TrimSpace(string(out)), header) &&
			strings.HasPrefix(string(out), doc) {
			return doc, nil
		}
	}
	if err != nil {
		fail(err)
	}
	return string(out), nil
}

func TestSetThenRestoreIsTheIdentity(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		doc := tomltest.Document("a", "b", "x@y").Draw(t, "doc")
		k := key(rapid.SampledFrom([]string{"k", "a", "a.k", "a.b", "a.x@y.k"}).Draw(t, "key"))
		values, _ := tomlfile.Values([]byte(doc))
		_, isTable := k.In(values).(map[string]any)
		free := !isTable
		for i := 1; i < len(k); i++ {
			_, isTable := k[:i].In(values).(map[string]any)
			free = free && (isTable || k[:i].In(values) == nil)
		}
		got, err := setAndRestore(t.Fatal, doc, k, rapid.String().Draw(t, "text"))
		if err != nil && free {
			t.Fatal(err)
		}
		if err == nil && got != doc {
			t.Fatalf("got\n%q\nwant\n%q", got, doc)
		}
	})
}

func TestRenameThereAndBackKeepsValuesAndLines(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		doc := tomltest.Document("a", "b").Draw(t, "doc")
		there, err := rename([]byte(doc), key("a.b"), "c:0")
		if err != nil {
			t.Fatal(err)
		}
		if values, _ := tomlfile.Values(there); key("a.b").In(values) != nil {
			t.Fatalf("a.b is still in %s", there)
		}
		back, err := rename(there, key("a.c:0"), "b")
		unquote := strings.NewReplacer(`"b"`, "b", "'b'", "b").Replace
		if err != nil || unquote(string(back)) != unquote(doc) {
			t.Fatalf("got %q, %v; want %q", back, err, doc)
		}
	})
}

func FuzzSet(f *testing.F) {
	f.Add("a = 1\n[t]\nk = 'x'\n", "t", "k")
	f.Add("\ufefft = { a = 1,\r\n}", "t", "")
	f.Fuzz(func(t *testing.T, doc, table, name string) {
		k := tomledit.Key{table, name}
		if got, err := setAndRestore(t.Fatal, doc, k, "v"); err == nil && got != doc {
			t.Fatalf("got %q, want %q", got, doc)
		}
	})
}
