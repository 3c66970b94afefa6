package router

import (
	"context"
	"time"

	"github.com/bdi-router/bdi-router/router/sourcing"
)

// Sources says how links are followed.
type Sources struct {
	SourceTokenLife time.Duration `default:"60s" help:"How long a token for one link lasts."`
}

// wireSources runs before the state is loaded.
func (w *wiring) wireSources(context.Context) error {
	w.Sources = &sourcing.Service{
		Registry: w.Registry, Log: w.eventLog, Issuer: w.Issuer, Trail: w.Trail, Rates: w.Rates, Now: w.due.Now, TokenLife: w.config.SourceTokenLife,
	}
	return nil
}
