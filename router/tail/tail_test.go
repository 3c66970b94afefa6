package tail

import (
	"context"
	"crypto/rand"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bdi-router/bdi-router/epcis/notification"
	"github.com/bdi-router/bdi-router/router/broker/brokertest"
	"github.com/bdi-router/bdi-router/router/eventlog"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// listener is read only after Position has passed what it was offered.
type listener struct {
	offers []uint64
	sated  bool
}

func (l *listener) Offer(e *subscriptions.Entry) bool {
	l.offers = append(l.offers, e.Seq)
	return !l.sated
}

// start returns a running tail, and a function that appends an entry for each
// "owner channel identifier…" and waits for the tail to pass them.
func start(t *testing.T) (*Tail, func(...string)) {
	dir, quiet := t.TempDir(), slog.New(slog.DiscardHandler)
	b, _ := brokertest.Start(t, dir)
	log, err := eventlog.Open(t.Context(), eventlog.Config{
		Broker: b, Log: quiet, Now: time.Now, Dir: filepath.Join(dir, "index"), Partitions: 1,
		Retention: time.Hour, Budget: 1 << 20, PartyBudget: 1 << 20, AuditRetention: time.Hour,
	})
	if err != nil {
		t.Fatal(err)
	}
	tail := New(log.Partitions[1], quiet)
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { tail.Run(ctx) })
	t.Cleanup(func() {
		stop()
		running.Wait()
		log.Close()
	})
	return tail, func(lines ...string) {
		var entries []*subscriptions.Entry
		for _, line := range lines {
			words := strings.Fields(line)
			entries = append(entries, &subscriptions.Entry{Record: notification.Record{
				ID: rand.Text(), Owner: words[0], Publisher: words[0], Channel: words[1],
				Data: notification.Data{What: notification.What{EPCs: words[2:]}},
			}})
		}
		if _, err := tail.Partition.Append(ctx, entries, false); err != nil {
			t.Fatal(err)
		}
		for deadline := time.Now().Add(time.Minute); tail.Position() < tail.Partition.End(); time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal("the tail does not follow")
			}
		}
	}
}

func TestAnEntryIsOfferedByTreeAndIdentifier(t *testing.T) {
	tail, publish := start(t)
	publish("a box early")
	cases := []struct {
		topic Topic
		want  []uint64
		listener
	}{
		{topic: Topic{Owner: "a", Channel: "box"}, want: []uint64{2, 3, 6}},
		{topic: Topic{Owner: "a", Channel: "box.in"}, want: []uint64{3}},
		{topic: Topic{Owner: "b", Channel: "box"}, want: []uint64{5}},
		{topic: Topic{Owner: "a", Channel: "box", Keyed: true, Keys: []string{"y", "z"}}, want: []uint64{3, 6}},
		{topic: Topic{Owner: "a", Channel: "box", Keyed: true}},
	}
	for i := range cases {
		if from := tail.Add(&cases[i].listener, cases[i].topic); from != 1 {
			t.Errorf("offers begin after %d", from)
		}
	}
	publish("a box", "a box.in.deep x y", "a boxes y", "b box y", "a box z")
	for i := range cases {
		tail.Remove(&cases[i].listener, cases[i].topic)
	}
	publish("a box.in y")
	for _, c := range cases {
		if !slices.Equal(c.offers, c.want) {
			t.Errorf("%+v was offered %v, want %v", c.topic, c.offers, c.want)
		}
	}
	if len(tail.channels) > 0 {
		t.Errorf("with no listener left, the tail keeps %d channels", len(tail.channels))
	}
}

func TestRemoveUndoesOneAdd(t *testing.T) {
	tail, publish := start(t)
	l, topic := &listener{}, Topic{Owner: "a", Channel: "box", Keyed: true, Keys: []string{"x", "y"}}
	tail.Add(l, topic)
	tail.Add(l, Topic{Owner: "a", Channel: "box", Keyed: true, Keys: []string{"y"}})
	tail.Remove(l, topic)
	if publish("a box x", "a box y"); !slices.Equal(l.offers, []uint64{2}) {
		t.Errorf("the offers are %v", l.offers)
	}
}

func TestAListenerThatWantsNoMoreIsSparedUntilTheLogGrows(t *testing.T) {
	tail, publish := start(t)
	behind, following := &listener{sated: true}, &listener{}
	for _, l := range []*listener{following, behind} {
		tail.Add(l, Topic{Owner: "terminal", Channel: "container"})
	}
	for range 2 {
		publish("terminal container", "terminal container", "terminal container")
	}
	if !slices.Equal(behind.offers, []uint64{1, 4}) || !slices.Equal(following.offers, []uint64{1, 2, 3, 4, 5, 6}) {
		t.Errorf("the offers are %v and %v", behind.offers, following.offers)
	}
}
