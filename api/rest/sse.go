package rest

import (
	"fmt"
	"net/http"
	"time"

	"github.com/bdi-router/bdi-router/api"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/subscriptions"
)

const (
	eventStream = "text/event-stream"

	// stallLimit drops a client that has stopped reading.
	stallLimit = time.Minute
)

// stream answers with server-sent events. A problem that comes after the
// answer has begun is its last event.
func (rt route) stream(w http.ResponseWriter, r *http.Request, caller authz.Caller, request api.Request) error {
	s := &sse{w: w, control: http.NewResponseController(w)}
	err := rt.table.Follow(r.Context(), rt.UseCase, caller, request, s)
	if !s.begun {
		return err
	}
	if err != nil && !s.broken && r.Context().Err() == nil {
		encoded, _ := api.Encode(rt.table.Explain(rt.UseCase, err)) // a problem always encodes
		_ = s.printf("event: error\ndata: %s\n", encoded)           // the stream ends either way
	}
	return nil
}

type sse struct {
	w             http.ResponseWriter
	control       *http.ResponseController
	begun, broken bool
}

func (s *sse) Begun() bool { return s.begun }

func (s *sse) printf(format string, args ...any) error {
	if !s.begun {
		s.begun = true
		s.w.Header().Set("Content-Type", eventStream)
		s.w.Header().Set("Cache-Control", "no-store")
		s.w.Header().Set("X-Accel-Buffering", "no")
	}
	err := s.control.SetWriteDeadline(time.Now().Add(stallLimit))
	if err == nil {
		_, err = fmt.Fprintf(s.w, format, args...)
	}
	s.broken = err != nil
	return err
}

func (s *sse) Notification(view *subscriptions.View, resume string) error {
	return s.printf("id: %s\ndata: %s\n\n", resume, view.Whole())
}

func (s *sse) Gap() error { return s.printf("event: gap\ndata: {\"gap\":true}\n\n") }

// Flush sends an id without data, which moves a client's place and is no event to it.
func (s *sse) Flush(resume string) error {
	err := s.printf("id: %s\n\n", resume)
	if err == nil {
		err = s.control.Flush()
	}
	s.broken = err != nil
	return err
}
