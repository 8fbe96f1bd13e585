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

// The coders' tables are megabytes. In a pool they are reused under load and freed when idle.
var zstdDecoders, zstdEncoders sync.Pool

func contentEncoding(header http.Header) string {
	return strings.ToLower(strings.Join(header.Values("Content-Encoding"), ","))
}

// decode stops at MaxBody, so a compression bomb costs no more than a large call.
func (b *Body) decode(header http.Header, wire []byte) ([]byte, error) {
	switch contentEncoding(header) {
	case "", "identity":
		return wire, nil
	case "zstd":
		return b.decodeZstd(wire)
	case "gzip":
		r, err := gzip.NewReader(bytes.NewReader(wire))
		if err != nil {
			return nil, err
		}
		body, err := io.ReadAll(io.LimitReader(r, MaxBody+1))
		if len(body) > MaxBody {
			return nil, ErrTooLarge
		}
		return body, err
	}
	return nil, errors.New("unknown content encoding")
}

func (b *Body) decodeZstd(wire []byte) (body []byte, err error) {
	decoder, _ := zstdDecoders.Get().(*zstd.Decoder)
	if decoder == nil {
		if decoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(MaxBody)); err != nil {
			return nil, err
		}
	}
	defer zstdDecoders.Put(decoder)
	const usualRatio = 6 // Codex's frames do not state their size
	body, err = decoder.DecodeAll(wire, b.borrow(min(usualRatio*len(wire), MaxBody/2)))
	if errors.Is(err, zstd.ErrDecoderSizeExceeded) || errors.Is(err, zstd.ErrWindowSizeExceeded) {
		return nil, ErrTooLarge
	}
	return body, err
}

func encode(header http.Header, body codex.Spliced) (_ codex.Spliced, err error) {
	var wire bytes.Buffer
	var w io.WriteCloser
	switch contentEncoding(header) {
	case "zstd":
		encoder, _ := zstdEncoders.Get().(*zstd.Encoder)
		if encoder == nil {
			const codexWindow = 2 << 20
			if encoder, err = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(codexWindow)); err != nil {
				return nil, err
			}
		}
		defer zstdEncoders.Put(encoder)
		defer encoder.Reset(nil)
		encoder.Reset(&wire)
		w = encoder
	case "gzip":
		w = gzip.NewWriter(&wire)
	default:
		return body, nil
	}
	_, err = new(net.Buffers(slices.Clone(body))).WriteTo(w)
	err = errors.Join(err, w.Close())
	return codex.Spliced{wire.Bytes()}, err
}
