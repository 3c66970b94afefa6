package console

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/bdi-router/bdi-router/api/problem"
)

const (
	eventStream = "text/event-stream"

	// A live page is rendered every tick, or on news, but then after a breath.
	tick   = 2 * time.Second
	breath = 300 * time.Millisecond

	// stallLimit drops a browser that has stopped reading.
	stallLimit = time.Minute
)

// stream sends the page each time that it has changed. If the page or the
// sign-in is gone, the last event has the browser load it anew, which tells why.
// After any other end the browser connects again.
func (v *visit) stream(err error) {
	v.w.Header().Set("Content-Type", eventStream)
	v.w.Header().Set("X-Accel-Buffering", "no")
	if err == nil {
		err = v.Table.Stream(v.ctx, v.caller, v.follow)
	}
	if p, ok := errors.AsType[*problem.Problem](err); ok && p.Kind < problem.TooMany {
		_ = v.send("event: gone\ndata:\n\n") // the stream ends either way
	}
}

func (v *visit) follow(ctx context.Context) error {
	v.ctx = ctx
	var shown []byte
	for {
		v.wake = nil
		page, err := v.again()
		if err != nil {
			return err
		}
		event := ":\n\n"
		if !bytes.Equal(page, shown) {
			// As a JSON string, no line of the page can pass for a field of the stream.
			quoted, _ := jsontext.AppendQuote(nil, page) // it replaces what is not UTF-8
			event, shown = "data: "+string(quoted)+"\n\n", page
		}
		if err := v.send(event); err != nil {
			return err
		}
		pause := tick
		if v.wake != nil {
			pause = breath
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil
		case <-v.Closing:
			return nil
		}
		if v.wake != nil {
			_ = v.wake() // the page itself shows why a reading has ended
		}
	}
}

func (v *visit) again() ([]byte, error) {
	if err := v.authenticate(); err != nil {
		return nil, err
	}
	data, err := v.page.load(v)
	if err != nil {
		return nil, err
	}
	return v.render(v.page.template, data, flash{})
}

// wakeOn has a live page wait for what a reading gives after next.
func (v *visit) wakeOn(reading string, with args, next string) {
	if next == "" || v.query("before") != "" {
		return
	}
	with["after"], with["limit"], with["wait"] = next, "1", fmt.Sprint(tick.Seconds())
	v.wake = func() error {
		_, err := call[any](v, reading, with, nil)
		return err
	}
}

func (v *visit) send(event string) error {
	control := http.NewResponseController(v.w)
	if err := control.SetWriteDeadline(time.Now().Add(stallLimit)); err != nil {
		return err
	}
	if _, err := v.w.Write([]byte(event)); err != nil {
		return err
	}
	return control.Flush()
}
