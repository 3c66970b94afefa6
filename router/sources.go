package router

import (
	"context"
	"errors"
	"time"

	"github.com/bdi-router/bdi-router/router/sourcing"
)

// Sources says how links are followed.
type Sources struct {
	SourceTokenLife time.Duration `default:"60s" help:"How long a token for one link lasts."`
}

// wireSources runs before the state is loaded.
func (w *wiring) wireSources(context.Context) error {
	// A token's expiry is rounded down to a whole second.
	life := w.config.SourceTokenLife
	if life < 2*time.Second || life > time.Hour {
		return errors.New("--source-token-life must be from 2s to 1h")
	}
	w.Sources = &sourcing.Service{
		Registry: w.Registry, Log: w.eventLog, Issuer: w.Issuer, Trail: w.Trail, Rates: w.Rates, Now: w.due.Now, TokenLife: life,
	}
	return nil
}
