//go:build linux

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"jevctl/agent/store/record"
)

// cpu is the time that the target's threads have run.
func (t *target) cpu() (total time.Duration) {
	files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", t.pid))
	for _, file := range files {
		var ran time.Duration
		text, _ := os.ReadFile(file)
		_, _ = fmt.Sscan(string(text), &ran)
		total += ran
	}
	return total
}

// mebibytes reads VmRSS, the resident memory, or VmHWM, its peak.
func (t *target) mebibytes(field string) float64 {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", t.pid))
	_, value, _ := strings.Cut(string(text), field+":")
	var kB float64
	_, _ = fmt.Sscan(value, &kB)
	return kB / 1024
}

func (w *world) send(t *target, c *call, calls, perTask int) {
	for i := range calls {
		if i%perTask == 0 {
			c.newTask()
		}
		_, err := t.post(c.header, c.body)
		w.must(err)
	}
}

func BenchmarkCPUPerEvent(b *testing.B) {
	const rounds, events = 40, 20_000
	w, c := newWorld(b), newCall(b, sizes[0].bytes)
	c.header.Set(eventsHeader, fmt.Sprint(events))
	targets := []*target{w.floor(), w.routed()}
	spent := make([]time.Duration, len(targets))
	for range rounds {
		for i, t := range targets {
			before := t.cpu()
			w.send(t, c, 1, 1)
			spent[i] += t.cpu() - before
		}
	}
	for i, t := range targets {
		fmt.Printf("CPU per event    %-13s %6d ns %6.2fx\n", t.name, spent[i]/(rounds*events), float64(spent[i])/float64(spent[0]))
	}
}

func BenchmarkMemory(b *testing.B) {
	w, small := newWorld(b), newCall(b, sizes[0].bytes)
	show := func(what string, t *target, field string) {
		fmt.Printf("memory %-42s %5.1f MiB\n", what, t.mebibytes(field))
	}

	t := w.routed()
	w.send(t, small, 10, 1)
	show("idle, with the secret rules loaded", t, "VmRSS")
	const idle = 20 * time.Second
	time.Sleep(idle + time.Second) // the agent gives its buffers back once
	before := t.cpu()
	time.Sleep(idle)
	fmt.Printf("CPU while idle for %v: %v\n", idle, t.cpu()-before)

	w.send(t, newCall(b, sizes[2].bytes), 50, 1)
	show("peak, on 5 MB calls", t, "VmHWM")

	t = w.routed()
	const batch, perTask = 20_000, 10
	for done := batch; done <= 100_000; done += batch {
		w.send(t, small, batch, perTask)
		show(fmt.Sprintf("after %d calls in %d tasks", done, done/perTask), t, "VmRSS")
	}
	if n := len(t.machine.WaitRecords(record.KindCall, 100_000)); n != 100_000 {
		b.Errorf("%d records for 100000 calls", n)
	}
}
