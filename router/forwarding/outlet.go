package forwarding

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/router/delivery/sink"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// Sink is the type of every leg's sink.
const Sink wire.SinkType = "rule"

// carrier takes batches to one kind of destination, as a sink does.
type carrier interface {
	// carry also gives a receipt for each notification that it cut. With
	// Rejected, the destination has none of the batch, or knows a repeat.
	carry(batch []*subscriptions.View) (cut []wire.Receipt, outcome sink.Outcome)
	Close()
}

// outlet is the sink of a leg. It keeps the journal, and decides what a
// carrier's failure costs.
type outlet struct {
	service *Service
	rule    *rule
	to      *destination
	carrier carrier
	journal *journal
	leg     string // its id
	from    string // the source's name

	life context.Context
	end  context.CancelFunc

	wait atomic.Int64 // after the last failure
	wary atomic.Bool  // the last attempt was refused
}

// Open returns the sink of a leg.
func (s *Service) Open(l *subscriptions.Subscription) sink.Sink {
	o := &outlet{service: s, leg: l.ID, rule: s.rules.Get(ruleOf(l))}
	if o.rule != nil {
		o.to = o.rule.destinationByID(l.Leg.Destination)
	}
	if o.to == nil {
		return removed{}
	}
	o.journal, o.from = s.journal(o.rule.key()), source{Channel: l.Channel, Subscription: l.Leg.Parent}.name()
	o.life, o.end = context.WithCancel(context.Background())
	switch {
	case o.to.Channel != "":
		o.carrier = &toChannel{service: s, life: o.life, party: l.Consumer, to: o.to}
	case o.to.NATS != nil:
		o.carrier = &toNATS{service: s, life: o.life, to: o.to.NATS}
	default:
		o.carrier = toHTTP{s.config.Webhooks.For(l.Consumer).Open(l.ID, httpSink(o.to.Destination), []subscriptions.Secret{{Value: o.to.Secret}}), o.to}
	}
	return o
}

// removed is the sink of a leg that is about to be deleted.
type removed struct{}

func (removed) Send([]*subscriptions.View) sink.Outcome {
	return sink.Outcome{Result: sink.Absent, Cause: "the destination has been removed"}
}

func (removed) Close() {}

func (o *outlet) Close() {
	o.end()
	o.carrier.Close()
}

func (o *outlet) Send(batch []*subscriptions.View) (outcome sink.Outcome) {
	if o.wary.Load() && len(batch) > 1 {
		// Where one is refused the next often is too, and then needs no search.
		outcome = o.inTwo(batch, 1)
	} else {
		outcome = o.search(batch)
	}
	o.wary.Store(outcome.Result == sink.Refused)
	a := wire.Activity{Destination: o.to.Name, Count: 1, Reason: outcome.Cause}
	switch result := outcome.Result; {
	case result == sink.Delivered:
		o.wait.Store(0)
		return outcome
	case result == sink.Crowded || o.life.Err() != nil:
		return outcome
	case result == sink.Refused:
		a.What, a.Notification = refused, batch[outcome.Taken].ID()
	case result == sink.Unreachable, result == sink.Failed && o.to.Webhook == nil:
		a.What, outcome = waiting, o.await(outcome)
	default:
		a.What, a.Notification = failed, batch[0].ID()
	}
	o.journal.note(a)
	return outcome
}

// await has the backlog wait for a destination that is away. That uses up no
// attempt, so nothing becomes a dead letter and falls out of order.
func (o *outlet) await(failure sink.Outcome) sink.Outcome {
	last := time.Duration(o.wait.Load())
	wait := o.service.nextWait(last)
	if o.wait.Store(int64(wait)); wait == maxWait && last < maxWait {
		o.service.tellFailing(o.life, o.rule, o.to.Name, failure.Cause)
	}
	return sink.Outcome{Result: sink.Absent, Cause: failure.Cause, RetryAfter: max(wait, failure.RetryAfter)}
}

// search sends a batch. If that is rejected, it sends all that comes before the
// first notification at fault, and sets that one aside. A webhook may reject for
// any reason, so it gets the retries of a subscription.
func (o *outlet) search(batch []*subscriptions.View) sink.Outcome {
	cuts, outcome := o.carrier.carry(batch)
	switch {
	case outcome.Result == sink.Delivered:
		for _, receipt := range cuts {
			o.journal.note(wire.Activity{What: cut, Destination: o.to.Name, Count: 1, Notification: receipt.ID, Reason: receipt.Cut})
		}
		o.noteForwarded(batch, cuts)
	case outcome.Result != sink.Rejected || o.to.Webhook != nil:
	case len(batch) == 1:
		outcome.Result = sink.Refused
	default:
		return o.inTwo(batch, len(batch)/2)
	}
	return outcome
}

func (o *outlet) noteForwarded(batch []*subscriptions.View, cuts []wire.Receipt) {
	sent := int64(len(batch) - len(cuts))
	if sent == 0 {
		return
	}
	o.journal.share(noted{
		Activity: wire.Activity{What: forwarded, Destination: o.to.Name, Count: sent, Notification: batch[len(batch)-1].ID()},
		From:     o.from, Routes: o.routesOf(batch, sent),
	})
}

// routesOf counts what each of the rule's present routes takes here, of a batch of which so many were sent.
func (o *outlet) routesOf(batch []*subscriptions.View, sent int64) map[int]int64 {
	access := o.service.registry.Access(o.leg)
	if access == nil {
		return nil
	}
	counts := access.RoutesOf(batch)
	for route, count := range counts {
		counts[route] = min(count, sent)
	}
	return counts
}

func (o *outlet) inTwo(batch []*subscriptions.View, at int) sink.Outcome {
	if first := o.search(batch[:at]); first.Result != sink.Delivered {
		return first
	}
	rest := o.search(batch[at:])
	rest.Taken += at
	return rest
}

// toHTTP carries to a webhook or to a channel on another router.
type toHTTP struct {
	sink.Sink
	to *destination
}

func (c toHTTP) carry(batch []*subscriptions.View) (cuts []wire.Receipt, _ sink.Outcome) {
	if c.to.Webhook != nil {
		return nil, c.Send(batch)
	}
	onward, channel := make([]*subscriptions.View, 0, len(batch)), address(c.to.Destination)
	for _, view := range batch {
		n := view.Notification()
		if n.Origin == channel {
			cuts = append(cuts, wire.Receipt{ID: n.ID, Cut: "a cycle: the event was first published on this destination"})
			continue
		}
		// A push has its long lists cut, and the other router's subscribers would lack them for good.
		if len(view.Push()) != len(view.Whole()) {
			var err error
			if view, err = subscriptions.Unrestricted(n); err != nil {
				return nil, sink.Outcome{Result: sink.Rejected, Cause: "the notification cannot be encoded"}
			}
		}
		onward = append(onward, view)
	}
	if len(onward) == 0 {
		return cuts, sink.Outcome{Result: sink.Delivered}
	}
	return cuts, c.Send(onward)
}
