package main

import (
	"fmt"
	"strings"
	"sync"
	"time"
)

// meter shows how far long work has got, on one line of stderr. It stays silent
// without a terminal, and for work that is over in a moment.
type meter struct {
	app     *app
	label   string
	started time.Time

	mu    sync.Mutex
	drawn time.Time
	width int
}

// meter starts a display. Clear it before printing anything else.
func (a *app) meter(label string) *meter {
	now := time.Now()
	return &meter{app: a, label: label, started: now, drawn: now}
}

// set may be called from any goroutine, as often as the work likes.
func (m *meter) set(done, total int) { m.update(done, total, 200*time.Millisecond) }

// show is set for work whose steps are long: it always draws.
func (m *meter) show(done, total int) { m.update(done, total, 0) }

func (m *meter) update(done, total int, pause time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if time.Since(m.drawn) < pause || total <= 0 || !isTerminal(m.app.err) {
		return
	}
	m.drawn = time.Now()
	const cells = 20
	done = min(done, total)
	line := fmt.Sprintf("%s [%-*s] %d/%d", m.label, cells, strings.Repeat("#", cells*done/total), done, total)
	if done > 0 && done < total {
		left := time.Since(m.started) / time.Duration(done) * time.Duration(total-done)
		line += fmt.Sprintf(", about %s left", max(time.Second, left.Round(time.Second)))
	}
	m.draw(line)
}

func (m *meter) clear() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.width > 0 {
		m.draw("")
	}
}

// draw pads with spaces, since not every terminal knows the code that erases a line.
func (m *meter) draw(line string) {
	fmt.Fprintf(m.app.err, "\r%-*s\r", m.width, line)
	m.width = len(line)
}
