// Package router wires the parts of the router together, and starts and stops
// them in order. It holds no rules of its own.
package router

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"slices"
	"sync"

	"github.com/bdi-router/bdi-router/api"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/router/broker"
	"github.com/bdi-router/bdi-router/router/datadir"
	"github.com/bdi-router/bdi-router/router/due"
)

// Router is a running router.
type Router struct {
	// URL is the router's public one, and Address where it listens for HTTP.
	URL     string
	Address net.Addr

	MetricsAddress net.Addr // nil unless metrics are served

	Issuer *authz.Issuer
	Broker *broker.Broker
	API    *api.Table

	config Config
	dir    *datadir.Dir

	closing chan struct{} // closed when Stop begins
	failed  chan error
	stops   []func() error // in order of starting
	stop    func() error
}

// Start returns once the router is ready. If it creates the data folder, it
// says so on notice.
func Start(ctx context.Context, config Config, notice io.Writer) (*Router, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	r := newRouter(config)
	if err := r.start(ctx, notice, (*wiring).launch); err != nil {
		return nil, errors.Join(err, r.Stop())
	}
	return r, nil
}

func newRouter(config Config) *Router {
	config.Log = cmp.Or(config.Log, slog.Default())
	config.Clock = cmp.Or[due.Clock](config.Clock, due.System{})
	r := &Router{config: config, closing: make(chan struct{}), failed: make(chan error, 1)}
	r.stop = sync.OnceValue(func() (err error) {
		close(r.closing)
		for _, stop := range slices.Backward(r.stops) {
			err = errors.Join(err, stop())
		}
		return err
	})
	return r
}

// Stop finishes the calls and deliveries under way, saves all progress and
// frees the data folder. Calling it again does no harm.
func (r *Router) Stop() error { return r.stop() }

// Failed yields the error of a part that has given up. Stop the router then.
func (r *Router) Failed() <-chan error { return r.failed }

// fail passes on the first error alone.
func (r *Router) fail(err error) {
	select {
	case r.failed <- err:
	default:
	}
}

// onStop has Stop call stop, before it stops whatever started earlier.
func (r *Router) onStop(stop func()) {
	r.stops = append(r.stops, func() error {
		stop()
		return nil
	})
}

// runPart runs a part in the background until Stop ends its context, or stop does so sooner.
func (r *Router) runPart(run func(context.Context) error) (stop func() error) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() {
		err := run(ctx)
		if err != nil && ctx.Err() == nil {
			r.fail(err)
		}
		done <- err
	}()
	stop = sync.OnceValue(func() error {
		cancel()
		return <-done
	})
	r.stops = append(r.stops, stop)
	return stop
}

// run is runPart for a part that cannot fail.
func (r *Router) run(run func(context.Context)) {
	r.runPart(func(ctx context.Context) error {
		run(ctx)
		return nil
	})
}
