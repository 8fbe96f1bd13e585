//go:build linux

package bench

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/klauspost/compress/zstd"
	"github.com/tidwall/gjson"
)

// eventsHeader sets the number of deltas in a reply.
const eventsHeader = "X-Bench-Events"

// stopHeader makes upstream stop a call over HTTP, as it does for safety.
const stopHeader = "X-Bench-Stop"

// reply sends the events of one answer, 105 of them by default.
func reply(header http.Header, send func(kind, fields string)) {
	const item = `{"id":"msg_1","type":"message","role":"assistant","status":"completed","content":[{"type":"output_text","text":"done"}]}`
	deltas, _ := strconv.Atoi(header.Get(eventsHeader))
	send("response.created", `"response":{"id":"resp_1","object":"response","status":"in_progress"}`)
	send("response.output_item.added", `"output_index":0,"item":{"id":"msg_1","type":"message","role":"assistant","content":[]}`)
	for range cmp.Or(deltas, 101) {
		send("response.output_text.delta", `"item_id":"msg_1","output_index":0,"content_index":0,"delta":" word"`)
	}
	send("response.output_item.done", `"output_index":0,"item":`+item)
	send("response.completed", `"response":{"id":"resp_1","object":"response","status":"completed","output":[`+item+`],"usage":{"input_tokens":12000,`+
		`"input_tokens_details":{"cached_tokens":9000},"output_tokens":101,"output_tokens_details":{"reasoning_tokens":0},"total_tokens":12101}}`)
}

func serveUpstream(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Upgrade") != "" {
		serveUpstreamSocket(w, r)
		return
	}
	_, _ = io.Copy(io.Discard, r.Body)
	if r.Header.Get(stopHeader) != "" {
		http.Error(w, `{"error":{"code":"cyber_policy"}}`, http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	reply(r.Header, func(kind, fields string) {
		fmt.Fprintf(w, "event: %s\ndata: {\"type\":%q,%s}\n\n", kind, kind, fields)
		w.(http.Flusher).Flush()
	})
}

func serveUpstreamSocket(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{CompressionMode: websocket.CompressionContextTakeover})
	if err != nil {
		return
	}
	defer conn.CloseNow() //nolint:errcheck // the client has gone
	conn.SetReadLimit(-1)
	for ctx := context.Background(); ; {
		_, frame, err := conn.Reader(ctx)
		if err != nil {
			return
		}
		_, _ = io.Copy(io.Discard, frame)
		reply(r.Header, func(kind, fields string) {
			_ = conn.Write(ctx, websocket.MessageText, fmt.Appendf(nil, `{"type":%q,%s}`, kind, fields))
		})
	}
}

// serveJev picks luna, which is never the baseline.
func serveJev(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var answers []string
	for id, question := range gjson.GetBytes(body, "questions").ForEach {
		var zeros, choice string
		for label := range question.Get("criteria").ForEach {
			switch {
			case choice == "":
				choice = label.Raw
			case strings.Contains(label.Str, "luna"):
				zeros, choice = zeros+choice+":0,", label.Raw
			default:
				zeros += label.Raw + ":0,"
			}
		}
		answers = append(answers, id.Raw+`:{"type":"choice","choice":`+choice+`,"confidence":1,"probabilities":{`+zeros+choice+`:1}}`)
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"model":"jev-1.14.0","answers":{%s},"usage":{"input_tokens":400,"output_tokens":30}}`, strings.Join(answers, ","))
}

// floorVariable holds "address upstream" when this binary is started as the floor.
const floorVariable = "JEVCTL_BENCH_FLOOR"

func TestMain(m *testing.M) {
	if address, upstream, ok := strings.Cut(os.Getenv(floorVariable), " "); ok {
		log.Fatal(http.ListenAndServe(address, floor(upstream)))
	}
	m.Run()
}

// floor is a bare httputil.ReverseProxy. Where jevctl must do transport work to see a
// call at all, the floor does the same: it decompresses and compresses zstd, and
// relays a WebSocket frame by frame.
func floor(upstream string) http.HandlerFunc {
	target, _ := url.Parse(upstream)
	reverse := &httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport:     &http.Transport{MaxIdleConnsPerHost: 128},
		FlushInterval: -1,
	}
	decoder, _ := zstd.NewReader(nil)
	encoder, _ := zstd.NewWriter(nil, zstd.WithWindowSize(2<<20))
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Upgrade") != "" {
			relay(w, r, upstream)
			return
		}
		if r.Header.Get("Content-Encoding") == "zstd" {
			wire, _ := io.ReadAll(r.Body)
			body, _ := decoder.DecodeAll(wire, nil)
			wire = encoder.EncodeAll(body, nil)
			r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(wire)), int64(len(wire))
		}
		_ = http.NewResponseController(w).EnableFullDuplex() // or one stream in some thousands is cut
		reverse.ServeHTTP(w, r)
	}
}

func relay(w http.ResponseWriter, r *http.Request, upstream string) {
	ctx := context.Background()
	far, _, err := websocket.Dial(ctx, upstream, &websocket.DialOptions{CompressionMode: websocket.CompressionContextTakeover}) //nolint:bodyclose // Dial closes it
	if err != nil {
		return
	}
	near, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	carry := func(from, to *websocket.Conn) {
		defer to.CloseNow() //nolint:errcheck // the other side has gone
		from.SetReadLimit(-1)
		for {
			kind, frame, err := from.Read(ctx)
			if err != nil || to.Write(ctx, kind, frame) != nil {
				return
			}
		}
	}
	go carry(far, near)
	carry(near, far)
}
