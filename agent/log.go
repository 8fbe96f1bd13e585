package agent

import (
	"io"
	"log/slog"
	"time"

	"github.com/lmittmann/tint"
	"gopkg.in/natefinch/lumberjack.v2"

	"jevctl/agent/store/home"
)

// NewLog writes to the home's log, which is rotated at 5 MB with three old files kept,
// and also to console if that is not nil.
func NewLog(h home.Home, console io.Writer, colour bool) *slog.Logger {
	file := &lumberjack.Logger{Filename: h.Log(), MaxSize: 5, MaxBackups: 3}
	handlers := []slog.Handler{tint.NewTextHandler(file, &tint.Options{NoColor: true, TimeFormat: time.RFC3339})}
	if console != nil {
		handlers = append(handlers, tint.NewTextHandler(console, &tint.Options{NoColor: !colour, TimeFormat: time.TimeOnly}))
	}
	return slog.New(slog.NewMultiHandler(handlers...))
}
