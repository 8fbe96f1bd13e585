package rollout

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/tidwall/gjson"
)

// An entry is one line of a rollout. Most of a rollout is tool output, so the payload
// is parsed only as far as a reader asks. It is valid until the visit returns.
type entry struct {
	// kind is the line's type or, for an event or an item, its payload's.
	kind string
	// isItem means that the payload is an item of the model's history.
	isItem bool

	line, head, payload []byte
}

// maxLine bounds one entry. The longest hold a whole compacted history.
const maxLine = 256 << 20

// eachEntry calls visit with each entry until it returns false.
func (f File) eachEntry(visit func(entry) bool) error { return f.eachEntryFrom(0, visit) }

// eachEntryFrom skips that many bytes, unless the file is compressed. The rest of a line is an entry of no kind.
func (f File) eachEntryFrom(offset int64, visit func(entry) bool) error {
	file, err := os.Open(f.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(io.NewSectionReader(file, offset, math.MaxInt64))
	if strings.HasSuffix(f.Path, ".zst") {
		decoder, _ := zstd.NewReader(file, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxLine)) // the options are valid
		defer decoder.Close()
		lines = bufio.NewScanner(decoder)
	}
	lines.Buffer(make([]byte, 128<<10), maxLine)
	for more := true; more && lines.Scan(); {
		e := entry{line: lines.Bytes()}
		// Only the entry's time, place and type come before its payload.
		e.head, e.payload, _ = bytes.Cut(e.line, []byte(`"payload":`))
		e.kind = gjson.GetBytes(e.head, "type").Str
		if e.isItem = e.kind == "response_item"; e.isItem || e.kind == "event_msg" {
			e.kind = e.get("type").Str
		}
		more = visit(e)
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("read %s: %w", f.Path, err)
	}
	return nil
}

// entries is eachEntry for a reader to which a file that cannot be read simply ends.
func (f File) entries(visit func(entry) bool) { _ = f.eachEntry(visit) }

// meta returns the description with which a rollout opens, or nothing if that cannot be read.
func (f File) meta() gjson.Result {
	for e := range f.entries {
		return e.parse()
	}
	return gjson.Result{}
}

func (e entry) get(path string) gjson.Result { return gjson.GetBytes(e.payload, path) }
func (e entry) parse() gjson.Result          { return gjson.ParseBytes(e.payload) }
func (e entry) mentions(text string) bool    { return bytes.Contains(e.payload, []byte(text)) }

func (e entry) time() time.Time { return gjson.GetBytes(e.head, "timestamp").Time() }
func (e entry) ordinal() int64  { return gjson.GetBytes(e.head, "ordinal").Int() }

func (e entry) isCall() bool   { return e.isItem && strings.HasSuffix(e.kind, "_call") }
func (e entry) isOutput() bool { return e.isItem && strings.HasSuffix(e.kind, "_output") }

// isMessage reports whether the entry is a message in that role.
func (e entry) isMessage(role string) bool { return e.kind == "message" && e.get("role").Str == role }

// completes reports whether the entry ends one of a turn's items of that type, such as "CommandExecution".
func (e entry) completes(itemType string) bool {
	return e.kind == "item_completed" && e.get("item.type").Str == itemType
}

func stringsOf(list gjson.Result) (texts []string) {
	for _, text := range list.Array() {
		texts = append(texts, text.Str)
	}
	return texts
}

// foldersOf returns the folders that a turn_context works in or adds.
func foldersOf(turn gjson.Result) []string {
	return stringsOf(turn.Get("[cwd,workspace_roots,sandbox_policy.writable_roots]|@flatten"))
}

// withNew adds the texts that are not empty and not yet in the list, as copies that keep no line in memory.
func withNew(list []string, texts ...string) []string {
	for _, text := range texts {
		if text != "" && !slices.Contains(list, text) {
			list = append(list, strings.Clone(text))
		}
	}
	return list
}
