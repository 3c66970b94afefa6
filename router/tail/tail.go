// Package tail follows the end of one partition, and offers each new entry to
// the listeners that it may concern.
//
// Matching is by tree and by exact identifier, so an entry costs what its
// listeners cost, however many others there are. Entries are offered in order,
// on the tail's one goroutine. An offer is only a hint: a listener still takes
// its own view, and may be offered one entry more than once.
package tail

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/bdi-router/bdi-router/channels"
	"github.com/bdi-router/bdi-router/router/await"
	"github.com/bdi-router/bdi-router/router/eventlog"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// Listener takes offers. Its methods must be quick, and must not call the tail.
type Listener interface {
	// Offer returns false if the listener will read for itself all that the log
	// now has. It may then be spared the offers of that.
	Offer(*subscriptions.Entry) (more bool)
}

// Topic is a channel with its daughters, and if Keyed only those of their
// entries that name one of Keys.
type Topic struct {
	Owner, Channel string
	Keys           []string
	Keyed          bool
}

// Tail is the one reader at the end of a partition.
type Tail struct {
	Partition *eventlog.Partition
	log       *slog.Logger

	// Witness, if it is set before Run, is offered every entry once.
	Witness Listener

	mu       sync.Mutex
	position uint64
	stretch  uint64 // counts the reads
	channels map[channel]*audience
}

type channel struct{ owner, name string }

type audience struct {
	all   []Listener
	byKey map[string][]Listener

	// The last of all want no more of this stretch.
	sated   int
	stretch uint64
}

// offerAll passes over those that want no more, so that a large document does
// not cost an offer of each entry to each listener that has fallen behind.
func (a *audience) offerAll(e *subscriptions.Entry, stretch uint64) {
	if a.stretch != stretch {
		a.stretch, a.sated = stretch, 0
	}
	for i := len(a.all) - a.sated - 1; i >= 0; i-- {
		if !a.all[i].Offer(e) {
			a.sated++
			last := len(a.all) - a.sated
			a.all[i], a.all[last] = a.all[last], a.all[i]
		}
	}
}

// New returns a tail at the partition's end.
func New(partition *eventlog.Partition, log *slog.Logger) *Tail {
	return &Tail{Partition: partition, log: log, position: partition.End(), channels: map[channel]*audience{}}
}

// Position is that up to which every entry has been offered.
func (t *Tail) Position() uint64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.position
}

// Add has a listener offered a topic's entries after the position that it returns.
func (t *Tail) Add(l Listener, topic Topic) uint64 {
	return t.change(topic, func(listeners []Listener) []Listener { return append(listeners, l) })
}

// Remove undoes one Add.
func (t *Tail) Remove(l Listener, topic Topic) {
	t.change(topic, func(listeners []Listener) []Listener {
		if i := slices.Index(listeners, l); i >= 0 {
			return slices.Delete(listeners, i, i+1)
		}
		return listeners
	})
}

func (t *Tail) change(topic Topic, edit func([]Listener) []Listener) uint64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	at := channel{topic.Owner, topic.Channel}
	a := t.channels[at]
	if a == nil {
		a = &audience{byKey: map[string][]Listener{}}
		t.channels[at] = a
	}
	if !topic.Keyed {
		a.all, a.sated = edit(a.all), 0
	}
	for _, key := range topic.Keys {
		if a.byKey[key] = edit(a.byKey[key]); len(a.byKey[key]) == 0 {
			delete(a.byKey, key)
		}
	}
	if len(a.all) == 0 && len(a.byKey) == 0 {
		delete(t.channels, at)
	}
	return t.position
}

// Run follows the partition until ctx ends.
func (t *Tail) Run(ctx context.Context) {
	for ctx.Err() == nil {
		select {
		case <-t.Partition.Beyond(t.Position()):
		case <-ctx.Done():
			return
		}
		reach, err := t.Partition.Read(ctx, eventlog.Query{After: t.Position(), Until: t.Partition.End()}, t.offer)
		t.mu.Lock()
		t.position, t.stretch = reach.Position, t.stretch+1
		t.mu.Unlock()
		if reach.Gap {
			t.log.Error("notifications were gone before the tail read them", "partition", t.Partition.Number)
		}
		if err != nil && ctx.Err() == nil {
			t.log.Error("the tail cannot read the log", "partition", t.Partition.Number, "error", err)
			_ = await.Pause(ctx, time.Second) // the loop looks at ctx
		}
	}
}

func (t *Tail) offer(e *subscriptions.Entry) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.Witness != nil {
		t.Witness.Offer(e)
	}
	for name := range channels.Lineage(e.Channel) {
		a := t.channels[channel{e.Owner, name}]
		if a == nil {
			continue
		}
		a.offerAll(e, t.stretch)
		for _, key := range e.Keys {
			for _, l := range a.byKey[key] {
				l.Offer(e)
			}
		}
	}
	t.position = e.Seq
	return true
}
