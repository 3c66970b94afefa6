package demo

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"

	"github.com/bdi-router/bdi-router/api/source"
)

const (
	container = "urn:epc:id:bic:CSQU3054383"
	quay      = "urn:epc:id:sgln:8712345.00001.12"

	// tradeSecret is in every event, and must never reach the router's store or the webhook.
	tradeSecret = "EUR 412.50 a move"
)

const eventForm = `{"@context":["https://ref.gs1.org/standards/epcis/epcis-context.jsonld",{"terminal":"https://terminal.example/ns/"}],
"type":"ObjectEvent","eventID":%q,"eventTime":%q,"eventTimeZoneOffset":"+00:00","action":"OBSERVE",
"epcList":[%q],"bizStep":%q,"disposition":"in_progress","readPoint":{"id":%q},"terminal:agreedRate":%q}`

// archive is the terminal's own system, which holds its events whole.
type archive struct {
	*httptest.Server
	events sync.Map // JSON, by eventID
}

// startArchive serves each event to those for whom the router vouches.
func startArchive(router source.Router) (*archive, error) {
	mux := http.NewServeMux()
	s := &archive{Server: httptest.NewServer(mux)}
	// Each event names one container, so a limited grant learns of no other.
	guarded, err := source.Guard(source.Config{Router: router, PublicURL: s.URL, AllowLimited: true}, http.HandlerFunc(s.serveEvent))
	if err != nil {
		s.Close()
		return nil, err
	}
	mux.Handle("/events/{eventID}", guarded)
	return s, nil
}

// record notes that something has happened to the container, and returns the EPCIS event.
func (s *archive) record(bizStep string) string {
	return s.keep("urn:example:"+bizStep, time.Now(), container, bizStep, quay)
}

func (s *archive) keep(eventID string, at time.Time, container, bizStep, place string) string {
	event := fmt.Sprintf(eventForm, eventID, at.UTC().Format(time.RFC3339), container, bizStep, place, tradeSecret)
	s.events.Store(eventID, event)
	return event
}

func (s *archive) serveEvent(w http.ResponseWriter, r *http.Request) {
	event, ok := s.events.Load(r.PathValue("eventID"))
	if !ok {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, event.(string)) // the reader has left
}
