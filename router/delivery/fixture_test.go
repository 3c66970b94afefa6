package delivery

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/channels"
	"github.com/bdi-router/bdi-router/epcis/notification"
	"github.com/bdi-router/bdi-router/router/broker"
	"github.com/bdi-router/bdi-router/router/broker/brokertest"
	"github.com/bdi-router/bdi-router/router/delivery/sink"
	"github.com/bdi-router/bdi-router/router/due"
	"github.com/bdi-router/bdi-router/router/due/duetest"
	"github.com/bdi-router/bdi-router/router/eventlog"
	"github.com/bdi-router/bdi-router/router/registry"
	"github.com/bdi-router/bdi-router/router/tail"
	"github.com/bdi-router/bdi-router/subscriptions"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const owner = "terminal"

var (
	delivered = sink.Outcome{Result: sink.Delivered}
	down      = sink.Outcome{Result: sink.Unreachable, Cause: "the sink answered 503"}
	broken    = sink.Outcome{Result: sink.Failed, Cause: "the sink answered 500"}
	errStore  = errors.New("the store failed")
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// fixture is a dispatcher on a real log and store. The test scripts its sinks,
// makes its saves, and can have those fail.
type fixture struct {
	*Dispatcher
	t       *testing.T
	clock   duetest.Clock
	channel *channels.Channel
	leases  *broker.Leases

	rowFault, checkpointFault atomic.Int32

	mu       sync.Mutex
	answer   func(sub *subscriptions.Subscription, id string) sink.Outcome
	attempts int
	accepted map[string][]string // by subscription
	told     []subscriptions.Happening
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{t: t, accepted: map[string][]string{}}
	dir, quiet := t.TempDir(), slog.New(slog.DiscardHandler)
	b, _ := brokertest.Start(t, dir)
	log := must(eventlog.Open(t.Context(), eventlog.Config{
		Broker: b, Log: quiet, Now: f.clock.Now, Dir: filepath.Join(dir, "index"), Partitions: 1,
		Retention: 720 * time.Hour, Budget: 1 << 30, PartyBudget: 1 << 30, AuditRetention: time.Hour,
	}))
	state := must(b.OpenState(t.Context()))
	r := registry.New(registry.Config{State: state, Log: quiet, Now: f.clock.Now, Partitions: 1, MaxDepth: 16, MaxChannels: 1})
	f.channel, f.leases = r.NewChannel(owner, "container", nil), must(b.OpenLeases(t.Context()))
	if err := errors.Join(state.Load(), r.AddChannels(t.Context(), f.channel)); err != nil {
		t.Fatal(err)
	}
	queue, end := due.NewQueue(&f.clock), tail.New(log.Partitions[1], quiet)
	var running sync.WaitGroup
	running.Go(func() { queue.Run(t.Context()) })
	running.Go(func() { end.Run(t.Context()) })
	f.takeOver(Config{Registry: r, Due: queue, Log: quiet, Reporter: f, Open: f.open, FirstRetry: time.Minute, RetryFor: 72 * time.Hour}, end)
	t.Cleanup(func() {
		f.halt()
		running.Wait()
		state.Close()
		log.Close()
	})
	return f
}

func (f *fixture) takeOver(config Config, end *tail.Tail) {
	lease := must(f.leases.Take(f.t.Context(), "delivery"))
	f.Dispatcher = must(start(f.t.Context(), config, end, store{
		checkpoints: faulty[checkpoint]{broker.NewProgress[checkpoint](lease, "checkpoint"), &f.checkpointFault},
		rows:        faulty[progress]{broker.NewProgress[progress](lease, "subscription"), &f.rowFault},
	}))
}

func (f *fixture) halt() {
	f.stopWatch()
	f.drain(0)
	for _, c := range f.couriers {
		c.dismiss()
	}
}

// crash forgets whatever has not been saved.
func (f *fixture) crash() {
	f.halt()
	f.takeOver(f.config, f.tail)
}

// The ways in which a table's writes go.
const (
	works = iota
	refuses
	losesAnswer
)

type faulty[T any] struct {
	table[T]
	fault *atomic.Int32
}

func (t faulty[T]) Save(ctx context.Context, key string, value *T) error {
	switch t.fault.Load() {
	case refuses:
		return errStore
	case losesAnswer:
		return errors.Join(errStore, t.table.Save(ctx, key, value))
	}
	return t.table.Save(ctx, key, value)
}

func (f *fixture) mustSave(want error) {
	f.t.Helper()
	if err := f.save(f.t.Context()); !errors.Is(err, want) {
		f.t.Fatalf("saving gave %v, want %v", err, want)
	}
}

func (f *fixture) Report(_ context.Context, _ string, what subscriptions.Happening, _ string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.told = append(f.told, what)
	return nil
}

// mustHaveTold saves, and checks all that consumers have been told.
func (f *fixture) mustHaveTold(want ...subscriptions.Happening) {
	f.t.Helper()
	f.mustSave(nil)
	if !slices.Equal(f.told, want) {
		f.t.Fatalf("the consumer was told %v, want %v", f.told, want)
	}
}

type scripted struct {
	*fixture
	sub *subscriptions.Subscription
}

func (f *fixture) open(sub *subscriptions.Subscription) sink.Sink { return scripted{f, sub} }

func (s scripted) Close() {}

func (s scripted) Send(batch []*subscriptions.View) sink.Outcome {
	s.mu.Lock()
	answer := s.answer
	s.attempts++
	s.mu.Unlock()
	for _, view := range batch {
		if answer == nil {
			break
		}
		if outcome := answer(s.sub, view.ID()); outcome != delivered {
			return outcome
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, view := range batch {
		s.accepted[s.sub.ID] = append(s.accepted[s.sub.ID], view.ID())
	}
	return delivered
}

func (f *fixture) script(answer func(sub *subscriptions.Subscription, id string) sink.Outcome) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.answer = answer
}

func (f *fixture) always(outcome sink.Outcome) {
	f.script(func(*subscriptions.Subscription, string) sink.Outcome { return outcome })
}

func (f *fixture) got(id string) []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.accepted[id])
}

// put changes a subscription, or makes an active one that starts with the log.
func (f *fixture) put(id string, changes ...func(*subscriptions.Subscription)) {
	must(f.config.Registry.Subscriptions.Update(f.t.Context(), id, func(old *subscriptions.Subscription) (*subscriptions.Subscription, error) {
		sub := &subscriptions.Subscription{
			ID: id, Owner: owner, Consumer: "forwarder", Channel: f.channel.Name, ChannelID: f.channel.ID, Partition: 1,
			Sink: wire.Sink{Type: wire.Webhook}, Ordering: wire.OrderBySubject, Stage: wire.Active,
			Grant: &subscriptions.Grant{ApprovedAt: f.clock.Now(), Disclosure: notification.Metadata},
		}
		if old != nil {
			sub = old.Clone()
		}
		for _, change := range changes {
			change(sub)
		}
		return sub, nil
	}))
}

func pause(s *subscriptions.Subscription)  { s.Hold(subscriptions.ByConsumer, "paused") }
func resume(s *subscriptions.Subscription) { s.Release(subscriptions.ByConsumer) }

// publish appends an event for each subject, and returns their ids once the tail has offered them.
func (f *fixture) publish(subjects ...string) (ids []string) {
	var entries []*subscriptions.Entry
	for _, subject := range subjects {
		e := &subscriptions.Entry{Record: notification.Record{
			ID: subject + "/" + rand.Text(), Owner: owner, Publisher: owner, Channel: f.channel.Name, ChannelID: f.channel.ID,
			Data: notification.Data{What: notification.What{EPCs: []string{subject}}},
		}}
		entries, ids = append(entries, e), append(ids, e.ID)
	}
	must(f.partition.Append(f.t.Context(), entries, false))
	f.eventually("the tail", func() bool { return f.tail.Position() == f.partition.End() })
	return ids
}

var consumer = authz.Caller{Party: "forwarder"}

func (f *fixture) service() *Service {
	s := NewService(f.config.Registry)
	s.holders = []*holder{nil, s.newHolder(nil)}
	s.holders[1].dispatcher.Store(f.Dispatcher)
	return s
}

// status is that of subscription "sub".
func (f *fixture) status() *wire.Delivery {
	return f.service().Health(f.t.Context(), consumer, "sub")
}

func (f *fixture) settled(id string) bool {
	return f.service().Drained(f.t.Context(), id)
}

// failed waits until the latest failure of subscription "sub" is an n-th attempt.
func (f *fixture) failed(n int) {
	f.t.Helper()
	f.eventually("a failed attempt", func() bool {
		failures := f.status().Failures
		return len(failures) > 0 && failures[0].Attempt == n
	})
}

func (f *fixture) eventually(what string, holds func() bool) {
	f.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			f.t.Fatalf("still waiting for %s", what)
		}
	}
}

// mustGet waits until a subscription has nothing left, and checks all that its sink accepted.
func (f *fixture) mustGet(id string, want ...string) {
	f.t.Helper()
	f.eventually("the backlog to go", func() bool { return f.settled(id) })
	if got := f.got(id); !slices.Equal(got, want) {
		f.t.Fatalf("the sink got %v, want %v", got, want)
	}
}
