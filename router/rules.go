package router

import (
	"context"
	"time"

	"github.com/bdi-router/bdi-router/router/delivery"
	"github.com/bdi-router/bdi-router/router/forwarding"
)

// Rules holds the settings for forwarding rules.
type Rules struct {
	PartyRules int `default:"200" help:"Forwarding rules of one party."`
}

// wireRules runs before the state is loaded.
func (w *wiring) wireRules(context.Context) error {
	c := w.config
	rules := forwarding.New(forwarding.Config{
		State: w.state, Node: w.Node, Registry: w.Registry, EventLog: w.eventLog, Publisher: w.Publisher, Trail: w.Trail, Rates: w.Rates,
		Due: w.due, Log: c.Log, Webhooks: w.webhooks, Router: w.Issuer.ID(), FirstWait: min(c.FirstRetry, time.Second),
		Delivery: func() *delivery.Service { return w.Delivery.Managed() },
		MaxRules: c.PartyRules, MaxSubscriptions: c.PartySubscriptions, MaxEvents: c.MaxEvents, MaxMessage: int(c.MaxRequest),
	})
	w.Rules, w.Publisher.Returned, w.sinks[forwarding.Sink] = rules, rules.Returned, rules.Open
	w.Duties.Rules.Do(rules.Run)
	return nil
}
