package tomlfile

import (
	"bytes"
	"hash/crc32"

	"github.com/pelletier/go-toml/v2/unstable"

	"jevctl/agent/util/bom"
)

// batchSize is about how much text the library decodes at once. Its time grows
// with the square of the number of tables, and Codex adds one for every project.
const batchSize = 4 << 10

// Values returns all the values of a document. Its errors name the line.
func Values(src []byte) (map[string]any, error) {
	if len(src) > batchSize {
		if values, ok := decodeInBatches(src, 1+len(src)/batchSize); ok {
			return values, nil
		}
	}
	return decodeWhole(src)
}

func decodeWhole(src []byte) (map[string]any, error) {
	values := map[string]any{}
	if err := Decode(src, &values); err != nil {
		return nil, err
	}
	return values, nil
}

// decodeInBatches gives up on a mistake, whose line only the whole text can
// tell, and wherever one batch could bear on another.
func decodeInBatches(src []byte, n int) (values map[string]any, ok bool) {
	top, batches, closed := split(bom.Trim(src), n)
	values, err := decodeWhole(top)
	if err != nil || batches == nil {
		return nil, false
	}
	for _, batch := range batches {
		tables, err := decodeWhole(batch)
		if err != nil {
			return nil, false
		}
		for name, members := range tables {
			if closed[name] {
				return nil, false
			}
			if values[name] == nil {
				values[name] = map[string]any{}
			}
			table := values[name].(map[string]any)
			for member, value := range members.(map[string]any) {
				if table[member] != nil {
					return nil, false
				}
				table[member] = value
			}
		}
	}
	return values, true
}

// split deals the tables whose header has two names or more into n batches, those
// that share the first two into the same one. Top is the rest, and closed holds
// the root keys that it defines by anything but a plain header.
func split(text []byte, n int) (top []byte, batches [][]byte, closed map[string]bool) {
	batches, closed = make([][]byte, n), map[string]bool{}
	into, start, atRoot := &top, 0, true
	var p unstable.Parser
	for p.Reset(text); p.NextExpression(); {
		node := p.Expression()
		if node.Kind == unstable.KeyValue && !atRoot {
			continue
		}
		names := node.Key()
		names.Next()
		first := names.Node()
		if node.Kind == unstable.KeyValue || node.Kind == unstable.ArrayTable && names.IsLast() {
			closed[string(first.Data)] = true
		}
		if node.Kind == unstable.KeyValue {
			continue
		}
		line := bytes.LastIndexByte(text[:first.Raw.Offset], '\n') + 1
		*into = append(*into, text[start:line]...)
		if into, start, atRoot = &top, line, false; names.Next() {
			into = &batches[crc32.ChecksumIEEE(names.Node().Data)%uint32(n)]
		}
	}
	if p.Error() != nil {
		return nil, nil, nil
	}
	*into = append(*into, text[start:]...)
	return top, batches, closed
}
