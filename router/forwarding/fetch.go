package forwarding

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/router/await"
)

const (
	// ackWait is how long the router's own consumers wait before they send a message again.
	ackWait    = 5 * time.Second
	maxAckWait = time.Minute

	fetchMessages = 256
	fetchBytes    = 64 << 20 // the largest message that a server can be set to take
	gatherFor     = time.Millisecond
)

// streams returns the rule's sources that are outside streams.
func (r *rule) streams() []wire.RuleSource {
	return slices.DeleteFunc(slices.Clone(r.Spec.Sources), func(s wire.RuleSource) bool { return s.JetStream == nil })
}

func streamName(s *wire.StreamSource) string {
	return strings.TrimSuffix(s.URL+"/"+s.Stream+"/"+s.Subject, "/")
}

// fetchers are those of one rule.
type fetchers struct {
	streams []wire.RuleSource
	life    context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
}

// keepFetching runs a fetcher for each stream of a rule, which may be nil.
// The caller holds the party's turn.
func (s *Service) keepFetching(key string, r *rule) {
	var streams []wire.RuleSource
	if r != nil && !r.Spec.Paused {
		streams = r.streams()
	}
	if known, ok := s.fetchers.Load(key); ok {
		old := known.(*fetchers)
		if same(old.streams, streams) && old.life.Err() == nil {
			return
		}
		old.stop()
		old.running.Wait()
		s.fetchers.Delete(key)
	}
	life := s.life.Load()
	if len(streams) == 0 || life == nil || (*life).Err() != nil { // the next Run starts them
		return
	}
	ctx, stop := context.WithCancel(*life)
	all := &fetchers{streams: streams, life: ctx, stop: stop}
	for _, given := range streams {
		f := &fetcher{service: s, rule: r, journal: s.journal(key), name: streamName(given.JetStream), from: given.JetStream, channel: given.Channel}
		all.running.Go(func() { f.run(ctx) })
	}
	s.fetchers.Store(key, all)
	s.fetching.Go(all.running.Wait)
}

// fetcher publishes an outside stream's messages on a channel, and acknowledges
// each once it is stored.
type fetcher struct {
	service *Service
	rule    *rule
	journal *journal

	name    string
	from    *wire.StreamSource
	channel string
	wait    time.Duration // after the last failure
}

func (f *fetcher) run(ctx context.Context) {
	defer f.journal.setTrouble(f.name, "")
	for {
		err := f.session(ctx)
		if ctx.Err() != nil {
			return
		}
		cause, last := natsCause(err), f.wait
		f.journal.setTrouble(f.name, cause)
		f.journal.note(wire.Activity{What: waiting, Source: f.name, Count: 1, Reason: cause})
		if f.wait = f.service.nextWait(last); f.wait == maxWait && last < maxWait {
			f.service.tellFailing(ctx, f.rule, f.name, cause)
		}
		if await.Pause(ctx, f.wait) != nil {
			return
		}
	}
}

// session fetches over one connection until something fails.
func (f *fetcher) session(ctx context.Context) error {
	conn, err := f.service.connect(ctx, f.from.NATSServer)
	if err != nil {
		return err
	}
	defer conn.close()
	consumer, err := f.consumer(conn)
	if err != nil {
		return err
	}
	// What an earlier connection left unacknowledged comes first only once it is overdue.
	if info := consumer.CachedInfo(); info.NumAckPending > 0 {
		if err := await.Pause(conn.life, min(info.Config.AckWait, maxAckWait)+time.Second); err != nil {
			return err
		}
	}
	conn.allow(3 * fetchBytes) // a batch, and the pulls that are under way beside it
	messages, err := consumer.Messages(jetstream.PullMaxMessagesWithBytesLimit(min(fetchMessages, cmp.Or(consumer.CachedInfo().Config.MaxRequestBatch, fetchMessages)), fetchBytes))
	if err != nil {
		return err
	}
	defer messages.Stop()
	f.journal.setTrouble(f.name, "")
	for {
		batch, err := gather(conn.life, messages)
		if err == nil {
			err = f.store(ctx, batch)
		}
		if err != nil {
			return err
		}
		f.wait = 0
		conn.allow(3 * fetchBytes)
	}
}

// consumer returns the durable consumer, which it creates if it is missing.
func (f *fetcher) consumer(conn *connection) (jetstream.Consumer, error) {
	ctx, cancel := context.WithTimeout(conn.life, f.service.config.Webhooks.Timeout)
	defer cancel()
	name := cmp.Or(f.from.Consumer, "bdi-router-"+digest(f.service.config.Router, f.rule.key(), f.from.Subject))
	consumer, err := conn.stream.Consumer(ctx, f.from.Stream, name)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		consumer, err = conn.stream.CreateConsumer(ctx, f.from.Stream, jetstream.ConsumerConfig{
			Durable: name, FilterSubject: f.from.Subject, AckPolicy: jetstream.AckExplicitPolicy, AckWait: ackWait,
		})
	}
	if err != nil {
		return nil, err
	}
	switch config := consumer.CachedInfo().Config; {
	case config.AckPolicy != jetstream.AckExplicitPolicy || config.MaxDeliver > 0 || config.HeadersOnly:
		return nil, problem.Invalid.New("the consumer could lose messages; it needs explicit acknowledgements, whole messages and no limit on deliveries")
	case f.from.Subject != "" && f.from.Subject != config.FilterSubject:
		return nil, problem.Invalid.New("the consumer has another filter than subject; leave subject out, or name another consumer")
	}
	return consumer, nil
}

// gather waits for a message, and returns it with those that have come too.
func gather(ctx context.Context, messages jetstream.MessagesContext) ([]jetstream.Msg, error) {
	first, err := messages.Next(jetstream.NextContext(ctx))
	if err != nil {
		return nil, err
	}
	return following(messages, first), nil
}

// following adds to a first message those that follow at once.
func following(messages jetstream.MessagesContext, first jetstream.Msg) []jetstream.Msg {
	batch := []jetstream.Msg{first}
	for bytes := len(first.Data()); len(batch) < fetchMessages && bytes < 1<<20; {
		next, err := messages.Next(jetstream.NextMaxWait(gatherFor))
		if err != nil { // one that lasts comes again at the next call
			break
		}
		batch, bytes = append(batch, next), bytes+len(next.Data())
	}
	return batch
}
