package router

import (
	"context"
	"time"

	"github.com/bdi-router/bdi-router/router/bus"
)

// Bus holds the settings for the service bus.
type Bus struct {
	CallTimeout   time.Duration `default:"60s" help:"The longest that a call on the service bus may take."`
	PartyCalls    int           `default:"256" help:"Calls of one party that are under way: so many to the router, so many long polls, and so many to parties' services."`
	PartyServices int           `default:"100" help:"Services that one party has registered."`
}

// wireBus runs before the state is loaded.
func (w *wiring) wireBus(context.Context) error {
	c := w.config
	w.Bus = bus.New(bus.Config{
		State: w.state, Registry: w.Registry, Trail: w.Trail, Rates: w.Rates,
		Reach: w.links.Reach, Listening: w.Broker.Listening, MaxServices: c.PartyServices,
	})
	return nil
}
