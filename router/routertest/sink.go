package routertest

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/bdi-router/bdi-router/epcis/notification"
)

// Sink is a webhook receiver that remembers what it is sent.
type Sink struct {
	URL string
	t   testing.TB

	mu       sync.Mutex
	answer   func(*Push, http.ResponseWriter) int
	attempts []*Push
	accepted []*Push
}

// Push is one request to a sink.
type Push struct {
	Request *http.Request
	Body    []byte

	// Notifications has one, unless the request was a batch.
	Notifications []notification.Notification
}

// NewSink starts a sink that accepts everything, until the test ends.
func NewSink(t testing.TB) *Sink {
	s := &Sink{t: t}
	server := httptest.NewServer(s)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.URL = server.URL + "/hook"
	return s
}

// JSON is the sink as a subscription gives it, with further members.
func (s *Sink) JSON(more ...string) string {
	return members(append(more, fmt.Sprintf(`"type":"webhook","url":%q`, s.URL))...)
}

// Answer has the sink answer with the status that answer returns; nil accepts all again.
func (s *Sink) Answer(answer func(*Push, http.ResponseWriter) int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answer = answer
}

// Always is the answer that is one status.
func Always(status int) func(*Push, http.ResponseWriter) int {
	return func(*Push, http.ResponseWriter) int { return status }
}

func (s *Sink) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	push, list := &Push{Request: r.Clone(r.Context()), Body: body}, body
	if !strings.Contains(r.Header.Get("Content-Type"), "batch") {
		list = slices.Concat([]byte("["), body, []byte("]"))
	}
	if err := json.Unmarshal(list, &push.Notifications); err != nil {
		s.t.Errorf("the sink got %.200s: %v", body, err)
	}
	s.mu.Lock()
	s.attempts = append(s.attempts, push)
	answer := s.answer
	s.mu.Unlock()
	status := http.StatusNoContent
	if answer != nil {
		status = answer(push, w)
	}
	if status/100 == 2 {
		s.mu.Lock()
		s.accepted = append(s.accepted, push)
		s.mu.Unlock()
	}
	w.WriteHeader(status)
}

// Attempts returns every request so far, whatever the answer.
func (s *Sink) Attempts() []*Push {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.attempts)
}

// Accepted returns the notifications that were answered with success, in order.
func (s *Sink) Accepted() (accepted []notification.Notification) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, push := range s.accepted {
		accepted = append(accepted, push.Notifications...)
	}
	return accepted
}

// Await returns Accepted once it has at least n.
func (s *Sink) Await(n int) []notification.Notification {
	s.t.Helper()
	Eventually(s.t, fmt.Sprintf("%d notifications at the sink", n), func() bool { return len(s.Accepted()) >= n })
	return s.Accepted()
}

// Event returns a new EPCIS event that names these objects.
func Event(bizStep string, epcs ...string) string {
	return EventAt("2027-01-02T08:15:00+01:00", bizStep, epcs...)
}

// EventAt is Event at a given time.
func EventAt(eventTime, bizStep string, epcs ...string) string {
	list, _ := json.Marshal(epcs) // strings from a test always encode
	return fmt.Sprintf(`{"type":"ObjectEvent","eventID":"urn:example:%s","eventTime":%q,"eventTimeZoneOffset":"+01:00",`+
		`"action":"OBSERVE","bizStep":%q,"epcList":%s}`, rand.Text(), eventTime, bizStep, list)
}

// Document returns an EPCIS document with these events.
func Document(events ...string) string {
	return `{"type":"EPCISDocument","schemaVersion":"2.0","epcisBody":{"eventList":[` + strings.Join(events, ",") + `]}}`
}
