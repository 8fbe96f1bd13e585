package agenttest

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/coder/websocket"
	"github.com/tidwall/gjson"
)

// socket is one WebSocket connection. Like the real service with store=false,
// it remembers only its own last response.
type socket struct {
	server *OpenAI
	conn   *websocket.Conn
	header http.Header
	last   *Request
	// history is what last's response id stands for.
	history []gjson.Result
}

// frame is a response.create, with a context that its interrupt ends.
type frame struct {
	data        []byte
	interrupted context.Context
}

func (o *OpenAI) serveUpgrade(w http.ResponseWriter, r *http.Request) {
	var status int
	o.change(func() {
		if status = o.upgradeStatus; status == 0 && !o.lenient && loginOf(r.Header) == "" {
			status = http.StatusUnauthorized
		}
	})
	if status != 0 {
		http.Error(w, "no WebSocket", status)
		return
	}
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{CompressionMode: websocket.CompressionContextTakeover})
	if err != nil {
		return
	}
	defer conn.CloseNow() //nolint:errcheck // The client may have gone first.
	conn.SetReadLimit(maxBody)

	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	s := &socket{server: o, conn: conn, header: r.Header}
	frames := make(chan frame)
	go s.read(ctx, frames)
	for f := range frames {
		if !s.answer(ctx, f) {
			return
		}
	}
}

// read goes on while a reply is held, so that it sees interrupts and hang-ups.
func (s *socket) read(ctx context.Context, frames chan<- frame) {
	defer close(frames)
	interrupt := func() {}
	defer func() { interrupt() }()
	for {
		_, data, err := s.conn.Read(ctx)
		if err != nil {
			return
		}
		interrupt()
		if gjson.GetBytes(data, "type").Str == "response.interrupt" {
			continue
		}
		interrupted, cancel := context.WithCancel(ctx)
		interrupt = cancel
		select {
		case frames <- frame{data, interrupted}:
		case <-ctx.Done():
			return
		}
	}
}

// answer reports whether the connection is to stay open.
func (s *socket) answer(ctx context.Context, f frame) bool {
	send := func(e event) error { return s.conn.Write(ctx, websocket.MessageText, e.data) }
	r := newRequest(s.header, f.data)
	r.WebSocket = true
	reply := s.server.admit(r, s.resume(r))
	if reply.Fault == Reset {
		return false
	}
	if reply.Status != 0 {
		cause := gjson.Get(reply.Body, "error").Raw
		if cause == "" {
			cause = string(marshal(object{"message": reply.Body}))
		}
		return send(event{data: fmt.Appendf(nil, `{"type":"error","status":%d,"error":%s}`, reply.Status, cause)}) == nil
	}
	output, finished := s.server.stream(f.interrupted, r, reply, send)
	s.last, s.history = r, slices.Clone(r.History)
	for _, item := range output {
		s.history = append(s.history, gjson.ParseBytes(item))
	}
	if finished || reply.Fault == Cut {
		return finished
	}
	return send(newEvent("response.incomplete", object{"response": object{
		"id": r.ResponseID, "status": "incomplete", "incomplete_details": object{"reason": "interrupted"},
	}})) == nil
}

// resume puts the history that r's previous_response_id stands for in front of
// its input. Codex itself never continues a response on another model or effort.
func (s *socket) resume(r *Request) *refusal {
	switch {
	case r.PreviousResponseID == "":
		return nil
	case s.last == nil || s.last.ResponseID != r.PreviousResponseID:
		return refuse("previous_response_not_found", "no response %s on this connection", r.PreviousResponseID)
	case s.last.cacheKey() != r.cacheKey():
		return refuse("previous_response_mismatch", "%s ran on %s", r.PreviousResponseID, s.last.Pair())
	}
	r.setHistory(s.history)
	return nil
}
