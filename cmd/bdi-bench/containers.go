package main

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/bdi-router/bdi-router/api/wire"
)

const containersMethod = `64 publishers post 20,000 single events on one channel, and each event matches one webhook. ` +
	`The baseline is one subscription that gets them all. Against it stand 10,000 subscriptions, each for its own container, ` +
	`by the consumer's filter and then by the grant's identifiers; and 300 grants of 5,000 identifiers with time windows, ` +
	`in which the owner replaces one 50 times a second. The warm-up reaches every webhook.`

const changeRate = 50 // a second

func containers(ctx context.Context, r *run) error {
	many, grants, each := r.upTo(10_000), r.upTo(300), 1+r.upTo(4999)
	var base float64
	for _, c := range []struct {
		name    string
		measure func(*rig) (rates, error)
	}{
		{"one subscription", func(g *rig) (rates, error) { return g.dealOut(ctx, 1, many, asItIs) }},
		{comma(many) + " filters", func(g *rig) (rates, error) { return g.dealOut(ctx, many, many, g.byFilter) }},
		{comma(many) + " grants of one", func(g *rig) (rates, error) { return g.dealOut(ctx, many, many, g.byGrant(many, 1)) }},
		{comma(grants) + " changing grants of " + comma(each), func(g *rig) (rates, error) { return g.changingGrants(ctx, grants, each) }},
	} {
		if err := r.onRouter(ctx, func(g *rig) error {
			measured, err := c.measure(g)
			if err != nil {
				return err
			}
			r.record(c.name+": publish", measured.publish, eventsPerSecond, nil)
			if base == 0 {
				base = measured.publish
			} else {
				r.record(c.name+": share of one's", 100*measured.publish/base, percent, atLeast(70))
			}
			r.record(c.name+": delivery", measured.delivery, deliveriesPerSecond, nil)
			return g.recordRSS(c.name+": RSS", nil)
		}); err != nil {
			return err
		}
	}
	return nil
}

// dealOut measures events about some containers, which are dealt out among so many subscriptions.
func (g *rig) dealOut(ctx context.Context, subscriptions, containers int, change tailor) (rates, error) {
	sinks, err := g.granted(ctx, subscriptions, change)
	if err != nil {
		return rates{}, err
	}
	return g.feed(sinks.oweOne).among(containers).reaching(subscriptions).through(ctx, sinks.tally)
}

// reaching is the load for subscriptions that each get their own events. Its
// warm-up opens a connection to each.
func (f feed) reaching(subscriptions int) load {
	l := f.load(publishers, f.rig.scaled(20_000))
	l.warmUp = max(l.warmUp, subscriptions)
	return l
}

func (g *rig) byFilter(n int, request *wire.NewSubscription, _ *wire.Terms) {
	request.Filters = []wire.Filter{wire.EPCISFilter("MATCH_anyEPC", []string{containerURN + g.events.container(n)})}
}

// byGrant deals containers out among so many grants, until each holds so many.
func (g *rig) byGrant(grants, each int) tailor {
	return func(n int, _ *wire.NewSubscription, terms *wire.Terms) {
		for slot := range each {
			terms.Identifiers = append(terms.Identifiers, g.voyage(slot*grants+n))
		}
	}
}

// voyage is a container, with a window that holds every event.
func (g *rig) voyage(container int) wire.Identifier {
	return wire.Identifier{ID: g.events.container(container), From: g.events.epoch, Until: g.events.epoch.AddDate(0, 1, 0)}
}

// changingGrants keeps replacing the last container of each grant. Events name
// only the others, so what each sink is owed does not depend on timing.
func (g *rig) changingGrants(ctx context.Context, grants, each int) (measured rates, err error) {
	sinks, err := g.webhooks(grants, 0)
	if err != nil {
		return measured, err
	}
	ids, err := g.grant(ctx, sinks, g.byGrant(grants, each))
	if err != nil {
		return measured, err
	}
	lasting := grants * (each - 1)
	var answered atomic.Int64
	replace := func(n int) error {
		defer answered.Add(1)
		return g.owner.act(ids[n%grants], "identifiers", wire.IdentifierChange{
			Remove: []string{g.events.container(lasting + n)}, Add: []wire.Identifier{g.voyage(lasting + n + grants)},
		})
	}
	err = during(ctx, changeRate, replace, func(ctx context.Context) (err error) {
		start := time.Now()
		if measured, err = g.feed(sinks.oweOne).among(lasting).reaching(grants).through(ctx, sinks.tally); err == nil {
			g.record("the owner's changes, as answered", float64(answered.Load())/time.Since(start).Seconds(), changesPerSecond, nil)
		}
		return err
	})
	return measured, err
}
