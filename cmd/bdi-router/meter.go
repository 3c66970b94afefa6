package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/bdi-router/bdi-router/api/wire"
)

// meterLines is how often a meter writes a line where it cannot draw.
const meterLines = 10 * time.Second

const inBytes = "bytes"

// meter shows one step of long work on standard error: on a terminal as a bar,
// and elsewhere as a line now and then. A step without a name gets no lines,
// and no bar unless its total is known. Failing to draw is no reason to stop.
type meter struct {
	step string

	mu   sync.Mutex // a body that was refused halfway may still be being read
	at   wire.Progress
	bar  *progressbar.ProgressBar // nil if none is drawn
	said time.Time
}

func newMeter(step string, total int64, unit string) *meter {
	m := &meter{step: step, at: wire.Progress{Total: total, Unit: unit}, said: time.Now()}
	if (step != "" || total > 0) && term.IsTerminal(int(os.Stderr.Fd())) {
		m.bar = progressbar.NewOptions64(cmp.Or(total, -1),
			progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription(step), progressbar.OptionShowBytes(unit == inBytes),
			progressbar.OptionShowCount(), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	}
	return m
}

func (m *meter) move(change func(at *wire.Progress)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	total := m.at.Total
	if change(&m.at); m.bar != nil {
		if m.at.Total > 0 && m.at.Total != total {
			m.bar.ChangeMax64(m.at.Total)
		}
		_ = m.bar.Set64(m.at.Done)
	} else if time.Since(m.said) >= meterLines {
		m.line()
	}
}

func (m *meter) Write(p []byte) (int, error) {
	m.move(func(at *wire.Progress) { at.Done += int64(len(p)) })
	return len(p), nil
}

// counting moves the meter along with one attempt at a body, from so many bytes on.
func (m *meter) counting(from int64, body io.Reader) io.Reader {
	m.move(func(at *wire.Progress) { at.Done = from })
	return io.TeeReader(body, m)
}

func (m *meter) line() {
	if m.said = time.Now(); m.step != "" {
		say("%s: %s", m.step, progressText(m.at))
	}
}

// say writes a line in place of the bar, which then comes back below it.
func (m *meter) say(format string, args ...any) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.bar != nil {
		_ = m.bar.Clear()
	}
	say(format, args...)
}

// close leaves a line that says how far the step came.
func (m *meter) close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.bar != nil {
		_, _ = m.bar.Finish(), m.bar.Clear()
	}
	if m.at.Done > 0 {
		m.line()
	}
}

func progressText(p wire.Progress) string {
	done, total, unit := fmt.Sprint(p.Done), fmt.Sprint(p.Total), " "+p.Unit
	if p.Unit == inBytes {
		done, total, unit = humanize.IBytes(uint64(p.Done)), humanize.IBytes(uint64(p.Total)), ""
	}
	switch {
	case p.Unit == "":
		return ""
	case p.Total > 0:
		return done + " of " + total + unit
	}
	return done + unit
}
