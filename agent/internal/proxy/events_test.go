package proxy_test

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"jevctl/agent/internal/proxy"
)

// chunks delivers text at most size bytes at a time.
func chunks(text string, size int) io.Reader {
	var readers []io.Reader
	for chunk := range slices.Chunk([]byte(text), size) {
		readers = append(readers, bytes.NewReader(chunk))
	}
	return io.MultiReader(readers...)
}

func TestEventsAreWatchedAndEditedHoweverTheStreamIsCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var in, want strings.Builder
		payloads := rapid.SliceOf(rapid.StringMatching(`edit|\{[a-z: ]{0,40}`)).Draw(t, "payloads")
		for _, data := range payloads {
			newline := rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "newline")
			before := rapid.SampledFrom([]string{"data:", "data: ", "event: x" + newline + "data: ", ": ping\n\ndata: "}).Draw(t, "before")
			in.WriteString(before + data + newline + newline)
			want.WriteString(before + strings.Replace("^"+data, "^edit", "^a longer edit", 1)[1:] + newline + newline)
		}
		tail := rapid.SampledFrom([]string{"", "data: {cut"}).Draw(t, "tail")
		var seen []string
		got, err := io.ReadAll(proxy.Events(chunks(in.String()+tail, rapid.IntRange(1, 200).Draw(t, "size")), func(data []byte) []byte {
			if seen = append(seen, string(data)); string(data) == "edit" {
				return []byte("a longer edit")
			}
			return data
		}))
		if err != nil || string(got) != want.String()+tail || !slices.Equal(seen, payloads) {
			t.Fatalf("got %q, %v; saw %q", got, err, seen)
		}
	})
}

func TestADroppedEventEndsTheStreamBeforeIt(t *testing.T) {
	got, err := io.ReadAll(proxy.Events(strings.NewReader("data: a\n\nevent: b\ndata: b\n\ndata: c\n\n"), func(data []byte) []byte {
		if string(data) == "b" {
			return nil
		}
		return data
	}))
	if string(got) != "data: a\n\n" || !errors.Is(err, proxy.ErrDropped) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAnEnormousEventPassesUnwatched(t *testing.T) {
	for _, size := range []int{17 << 20, 17<<20 - len("data: ")} { // the second ends exactly at a chunk's end
		stream := "data: " + strings.Repeat("x", size) + "\n\ndata: after\n\n"
		var seen []string
		var got strings.Builder
		_, err := io.Copy(&got, proxy.Events(chunks(stream, 32<<10), func(data []byte) []byte {
			seen = append(seen, string(data[:5]))
			return data
		}))
		if err != nil || got.String() != stream || !slices.Equal(seen, []string{"after"}) {
			t.Errorf("got %d of %d bytes, %v; saw %q", got.Len(), len(stream), err, seen)
		}
	}
}

func FuzzEvents(f *testing.F) {
	f.Add("event: a\r\ndata: {}\r\n\r\n: c\n\ndata:\n\ndata: x", uint8(3))
	f.Fuzz(func(t *testing.T, stream string, size uint8) {
		got, err := io.ReadAll(proxy.Events(chunks(stream, int(size)+1), bytes.Clone))
		if err != nil || string(got) != stream {
			t.Fatalf("%q became %q, %v", stream, got, err)
		}
	})
}
