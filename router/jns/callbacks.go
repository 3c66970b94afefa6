package jns

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/channels"
	"github.com/bdi-router/bdi-router/router/broker"
	"github.com/bdi-router/bdi-router/router/due"
	"github.com/bdi-router/bdi-router/subscriptions"
)

const (
	manager   = "jobs"
	tidyEvery = time.Minute
)

// callbacks keeps a subscription to _jobs for each party and callback subject,
// from before the first job that needs it until its last firing is delivered.
// A firing names the subject as its class, so the log's index finds it.
type callbacks struct {
	config  Config
	turns   *broker.Turns // by party
	waiting *broker.Grouping[job]
	byParty *broker.Grouping[subscriptions.Subscription]
	tidying *due.Agenda
}

func callbackID(party, subject string) string {
	sum := sha256.Sum256([]byte(keyOf(party, subject)))
	return fmt.Sprintf("job_%x", sum[:16])
}

// awaited is the id of the subscription that a job has yet to fire on, or "".
func awaited(j *job) string {
	if j == nil || j.Due.IsZero() || j.callback() == "" {
		return ""
	}
	return callbackID(j.Party, j.callback())
}

func newCallbacks(config Config, jobs *broker.Table[job], turns *broker.Turns) *callbacks {
	c := &callbacks{config: config, turns: turns, waiting: broker.GroupBy(jobs, awaited), tidying: due.NewAgenda(config.Due, config.Log)}
	c.byParty = broker.GroupBy(config.Registry.Subscriptions, func(sub *subscriptions.Subscription) string {
		if sub.ManagedBy != manager {
			return ""
		}
		return sub.Consumer
	})
	jobs.Observe(func(_ string, before, _ *job) {
		if id := awaited(before); id != "" && c.waiting.Count(id) == 0 {
			c.tidyLater(id)
		}
	})
	config.Registry.Subscriptions.Observe(func(id string, before, after *subscriptions.Subscription) {
		if before == nil && after.ManagedBy == manager {
			c.tidyLater(id)
		}
	})
	return c
}

// ensure gives a job the subscription that it needs. The caller holds the party's turn.
func (c *callbacks) ensure(ctx context.Context, j *job) error {
	subject := j.callback()
	id := callbackID(j.Party, subject)
	if subject == "" || c.config.Registry.Subscriptions.Get(id) != nil {
		return nil
	}
	if c.byParty.Count(j.Party) >= c.config.MaxCallbacks {
		return &problem.Problem{Kind: problem.TooMany, Field: "CallbackPath", Detail: fmt.Sprintf(
			"CallbackPath: a party may have %d in use over NATS; share paths among jobs, and put what differs in Content", c.config.MaxCallbacks)}
	}
	_, err := c.config.Manage(ctx, &subscriptions.Subscription{
		ID: id, Owner: j.Party, Channel: channels.Jobs, ManagedBy: manager, Purpose: "callbacks on " + subject,
		Sink:    wire.Sink{Type: CallbackSink, Subject: subject},
		Filters: []wire.Filter{wire.EPCISFilter("MATCH_epcClass", []string{subject})},
	})
	return err
}

func (c *callbacks) tidyLater(id string) { c.tidying.Plan(id, c.config.Due.Now().Add(tidyEvery)) }

func (c *callbacks) run(ctx context.Context) { c.tidying.Run(ctx, c.tidy) }

// tidy removes a subscription that no job awaits, once it is drained.
func (c *callbacks) tidy(ctx context.Context, id string) error {
	c.tidying.Plan(id, time.Time{}) // first, as the last job may end at any moment
	sub := c.config.Registry.Subscriptions.Get(id)
	if sub == nil {
		return nil
	}
	defer c.turns.Take(sub.Consumer)()
	if c.waiting.Count(id) > 0 {
		return nil
	}
	var err error
	if c.config.Drained(ctx, id) {
		if err = c.config.Registry.Subscriptions.Delete(ctx, id); err == nil {
			return nil
		}
	}
	c.tidyLater(id)
	return err
}
