// Package audit writes the router's own notices, on _audit and _inbox, through
// the ordinary publish.
//
// A flood of refusals cannot fill the trail: those of callers who are not known
// are only counted, and so are a party's once it passes a rate. The counts go
// to the router's own trail, which operators read.
//
// Nor can one party fill it. An entry counts against the party whose act it
// records. Past half of its share, what others can bring about in its name is
// only counted; at its share, Admit refuses what it can do without.
package audit

import (
	"context"
	"crypto/rand"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/channels"
	"github.com/bdi-router/bdi-router/epcis/notification"
	"github.com/bdi-router/bdi-router/router/await"
)

const (
	refusalsPerSecond = 20 // of one party, stored one by one
	maxCounted        = 200
	maxReason         = 300

	firstTally, lastTally = time.Second, time.Minute
)

// Publisher publishes the router's own notifications.
type Publisher interface {
	Announce(ctx context.Context, party, channel, key, cause string, event *notification.Event) error
}

// Config sets up a trail.
type Config struct {
	Publisher Publisher
	Router    string // the party whose trail operators read
	URL       string
	Now       func() time.Time
	Log       *slog.Logger

	// Share returns the bytes that count against a party, and how many may.
	Share func(party string) (used, share int64)
}

// Trail writes notices.
type Trail struct {
	Config
	rates   *authz.Rates
	counted chan struct{}

	mu     sync.Mutex
	counts map[refusal]int
}

type refusal struct{ call, reason, by string }

// New returns a trail. Counts are written only while Run runs.
func New(config Config) *Trail {
	return &Trail{Config: config, rates: authz.NewRates(refusalsPerSecond), counted: make(chan struct{}, 1), counts: map[refusal]int{}}
}

// Entry is one thing that happened. It is published once for each ID.
type Entry struct {
	ID, Label string
	At        time.Time
	wire.Notice
}

// Event returns the entry as an event, whose subject is its subscription if it has one.
func (t *Trail) Event(e Entry) (*notification.Event, error) {
	content, err := json.Marshal(e.Notice, jsontext.AllowInvalidUTF8(true))
	event := &notification.Event{Label: e.Label, Time: e.At, Data: notification.Data{
		When:    notification.When{EventTime: e.At.UTC().Format(time.RFC3339Nano), Classifier: notification.Actual},
		Content: content,
	}}
	if e.Subscription != "" {
		event.Data.What = notification.What{Type: "Subscription", EPCs: []string{e.Subscription}}
		event.Data.Link = t.URL + "/v1/subscriptions/" + e.Subscription
	}
	return event, err
}

// Post publishes an entry on one of the reserved channels of each party.
func (t *Trail) Post(ctx context.Context, channel string, e Entry, parties ...string) error {
	event, err := t.Event(e)
	for i, party := range parties {
		if err == nil && party != "" && !slices.Contains(parties[:i], party) {
			err = t.Publisher.Announce(ctx, party, channel, e.ID, e.By, event)
		}
	}
	return err
}

// Record adds what has just happened to the trails of these parties. What
// happened stands even if that fails, which is then logged.
func (t *Trail) Record(ctx context.Context, label string, notice wire.Notice, parties ...string) {
	// Only calls that are never refused take a party this far.
	if !t.countedPast(shareAndMore, notice.By) {
		t.note(ctx, channels.Audit, label, notice, parties)
	}
}

// Witness is Record for what nothing depends on, and another party can repeat at will.
func (t *Trail) Witness(ctx context.Context, label string, notice wire.Notice, parties ...string) {
	if !t.countedPast(halfShare, notice.By) {
		t.note(ctx, channels.Audit, label, notice, parties)
	}
}

// Tell is Record for these parties' inboxes.
func (t *Trail) Tell(ctx context.Context, label string, notice wire.Notice, parties ...string) {
	t.note(ctx, channels.Inbox, label, notice, parties)
}

func (t *Trail) note(ctx context.Context, channel, label string, notice wire.Notice, parties []string) {
	if err := t.Post(ctx, channel, Entry{rand.Text(), label, t.Now(), notice}, parties...); err != nil {
		t.Log.Error("a notice could not be stored", "channel", channel, "label", label, "by", notice.By, "error", err)
	}
}

// Refused is Record for something that the party notice.By was refused.
func (t *Trail) Refused(ctx context.Context, label string, notice wire.Notice, parties ...string) {
	switch {
	case t.countedPast(halfShare, notice.By):
	case t.rates.Allow(notice.By) != nil:
		t.count(refusal{notice.Call, "more refusals than are stored one by one", notice.By})
	default:
		t.note(ctx, channels.Audit, label, notice, parties)
	}
}

// Count counts the refusal of a caller who is not known, by the rule that it failed.
func (t *Trail) Count(call, rule string) {
	t.count(refusal{call: call, reason: strings.ToValidUTF8(rule[:min(len(rule), maxReason)], "")})
}

func (t *Trail) count(r refusal) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.counts) >= maxCounted && t.counts[r] == 0 {
		r = refusal{reason: "other causes"}
	}
	t.counts[r]++
	select {
	case t.counted <- struct{}{}:
	default:
	}
}

// Run writes the counts until ctx ends: soon after a first refusal, and less
// often while they keep coming.
func (t *Trail) Run(ctx context.Context) {
	for pause := firstTally; ctx.Err() == nil; pause = min(2*pause, lastTally) {
		quiet := time.Now()
		select {
		case <-t.counted:
		case <-ctx.Done():
		}
		if time.Since(quiet) > pause {
			pause = firstTally
		}
		_ = await.Pause(ctx, pause) // what is counted is written on the way out too
		t.mu.Lock()
		counts := t.counts
		t.counts = map[refusal]int{}
		t.mu.Unlock()
		for r, n := range counts {
			t.note(context.WithoutCancel(ctx), channels.Audit, "refusals.counted", wire.Notice{Call: r.call, Reason: r.reason, By: r.by, Count: n}, []string{t.Router})
		}
	}
}
