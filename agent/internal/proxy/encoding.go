package proxy

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/klauspost/compress/zstd"

	"jevctl/agent/codex"
)

// coders holds idle coders. Their tables are megabytes, which a pool reuses under load and frees when idle.
var coders sync.Pool

type coder struct {
	decoder *zstd.Decoder
	encoder *zstd.Encoder
}

// withCoder waits for a turn to compress or decompress, which is work for the processor alone.
func (b *Budget) withCoder(work func(*coder) error) error {
	b.coding <- struct{}{}
	defer func() { <-b.coding }()
	c, _ := coders.Get().(*coder)
	if c == nil {
		const codexWindow = 2 << 20
		c = new(coder) // only a bad option makes these fail
		c.decoder, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true))
		c.encoder, _ = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(codexWindow))
	}
	defer coders.Put(c)
	return work(c)
}

// contentEncoding is "" for a plain body.
func contentEncoding(header http.Header) string {
	return strings.TrimPrefix(strings.ToLower(strings.Join(header.Values("Content-Encoding"), ",")), "identity")
}

// decode stays within the budget and MaxBody, so a compression bomb costs no more than a large call.
func (b *Body) decode(header http.Header, wire []byte) ([]byte, error) {
	switch contentEncoding(header) {
	case "":
		return wire, nil
	case "zstd":
		return b.decodeZstd(wire)
	case "gzip":
		r, err := gzip.NewReader(bytes.NewReader(wire))
		if err == nil {
			_, err = io.Copy(appender{b, &b.decompressed}, r)
		}
		return b.decompressed, err
	}
	return nil, errors.New("unknown content encoding")
}

func (b *Body) decodeZstd(wire []byte) (body []byte, err error) {
	size, err := zstdBound(wire)
	if err != nil {
		return nil, err
	}
	if err := b.grow(&b.decompressed, size); err != nil {
		return nil, err
	}
	err = b.budget.withCoder(func(c *coder) error {
		body, err = c.decoder.DecodeAll(wire, b.decompressed)
		return err
	})
	return body, err
}

// zstdBound is the most that wire can expand to, or some size past MaxBody. Codex's frames
// do not state their size, but each block's header does or bounds it (RFC 8878, section 3.1.1.2).
func zstdBound(wire []byte) (size int, err error) {
	const maxBlock, blockHeader, checksum = 128 << 10, 3, 4
	const repeated, compressed = 1, 2
	for len(wire) > 0 && size <= MaxBody {
		var frame zstd.Header
		if err := frame.Decode(wire); err != nil || frame.Skippable {
			return 0, zstd.ErrMagicMismatch
		}
		at := frame.HeaderSize
		for last := false; !last && size <= MaxBody; {
			if at+blockHeader > len(wire) {
				return 0, io.ErrUnexpectedEOF
			}
			bits := int(wire[at]) | int(wire[at+1])<<8 | int(wire[at+2])<<16
			stored, expanded := bits>>3, bits>>3
			switch bits >> 1 & 3 {
			case repeated:
				stored = 1
			case compressed:
				expanded = maxBlock
			}
			at, size, last = at+blockHeader+stored, size+expanded, bits&1 == 1
		}
		if frame.HasCheckSum {
			at += checksum
		}
		wire = wire[min(at, len(wire)):]
	}
	return size, nil
}

// encode compresses body as the request's own is.
func (b *Body) encode(req *http.Request, body codex.Spliced) (codex.Spliced, error) {
	encoding := contentEncoding(req.Header)
	if encoding == "" {
		return body, nil
	}
	if err := b.grow(&b.replacement, int(req.ContentLength)); err != nil {
		return nil, err
	}
	b.coding = true
	defer func() { b.coding = false }()
	err := b.budget.withCoder(func(c *coder) error {
		var w io.WriteCloser = c.encoder
		if out := (appender{b, &b.replacement}); encoding == "gzip" {
			w = gzip.NewWriter(out)
		} else {
			c.encoder.Reset(out)
			defer c.encoder.Reset(nil)
		}
		_, err := new(net.Buffers(slices.Clone(body))).WriteTo(w)
		return errors.Join(err, w.Close())
	})
	return codex.Spliced{b.replacement}, err
}

// Decompress turns a response into plain text as it streams, and reports whether it is plain now.
func Decompress(resp *http.Response) bool {
	var open func(io.Reader) (io.Reader, error)
	switch contentEncoding(resp.Header) {
	case "":
		return true
	case "gzip":
		open = func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) }
	case "zstd":
		// With a concurrency of 1 the decoder starts no goroutine, and needs no Close.
		open = func(r io.Reader) (io.Reader, error) { return zstd.NewReader(r, zstd.WithDecoderConcurrency(1)) }
	default:
		return false
	}
	source := resp.Body
	resp.Body, resp.ContentLength = readCloser{lateReader(sync.OnceValues(func() (io.Reader, error) { return open(source) })), source}, -1
	resp.Header.Del("Content-Encoding")
	resp.Header.Del("Content-Length")
	return true
}

// lateReader opens its source at the first Read, so that a response's header does not wait for its body.
type lateReader func() (io.Reader, error)

func (open lateReader) Read(p []byte) (int, error) {
	r, err := open()
	if err != nil {
		return 0, err
	}
	return r.Read(p)
}
