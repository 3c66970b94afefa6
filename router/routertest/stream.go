package routertest

import (
	"bufio"
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/bdi-router/bdi-router/epcis/notification"
)

// Stream reads server-sent events as a browser does.
type Stream struct {
	// LastID is what a browser would send as Last-Event-ID.
	LastID string

	// Close hangs up.
	Close func()

	t     testing.TB
	lines *bufio.Scanner
}

// Follow opens a stream, which is cut off if it lasts longer than any healthy test.
func (p *Party) Follow(path, lastID string) *Stream {
	p.T.Helper()
	ctx, cancel := context.WithTimeout(p.T.Context(), patience)
	p.T.Cleanup(cancel)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.URL+path, nil)
	if err != nil {
		p.T.Fatal(err)
	}
	request.Header = http.Header{"Authorization": {"Bearer " + p.Token}, "Accept": {"text/event-stream"}, "Last-Event-Id": {lastID}}
	response, err := httpClient.Do(request) //nolint:bodyclose // ending the context closes it
	if err != nil {
		p.T.Fatal(err)
	}
	if got := response.Header.Get("Content-Type"); response.StatusCode != http.StatusOK || got != "text/event-stream" {
		p.T.Fatalf("follow %s: status %d, type %s", path, response.StatusCode, got)
	}
	s := &Stream{LastID: lastID, Close: cancel, t: p.T, lines: bufio.NewScanner(response.Body)}
	s.lines.Buffer(nil, 64<<20)
	return s
}

// Event returns the next event; its name is "" for a notification, and "end"
// once the router has ended the stream.
func (s *Stream) Event() (name, data string) {
	s.t.Helper()
	for s.lines.Scan() {
		switch field, value, _ := strings.Cut(s.lines.Text(), ": "); field {
		case "id":
			s.LastID = value
		case "event":
			name = value
		case "data":
			data = value
		case "":
			if data != "" {
				return name, data
			}
		}
	}
	if err := s.lines.Err(); err != nil {
		s.t.Fatalf("read the stream: %v", err)
	}
	return "end", ""
}

// Take returns the next n events, which must be notifications.
func (s *Stream) Take(n int) []notification.Notification {
	s.t.Helper()
	taken := make([]notification.Notification, n)
	for i := range taken {
		name, data := s.Event()
		if err := json.Unmarshal([]byte(data), &taken[i]); name != "" || err != nil {
			s.t.Fatalf("the stream gave %s %.300s in place of notification %d of %d", name, data, i+1, n)
		}
	}
	return taken
}
