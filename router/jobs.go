package router

import (
	"context"
	"time"

	"github.com/bdi-router/bdi-router/router/delivery/sink"
	"github.com/bdi-router/bdi-router/router/jns"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// Jobs holds the settings for jobs.
type Jobs struct {
	KeepDoneJobs   time.Duration `default:"168h" help:"How long a job that has fired its one time is kept, so that a repeat of its request does not fire it again."`
	PartyJobs      int           `default:"500000" help:"Jobs of one party, those that are done included."`
	PartyJobBytes  Bytes         `default:"256MiB" help:"The content and other text in one party's jobs, which is held in memory."`
	PartyCallbacks int           `default:"10000" help:"Callback paths that one party has in use over NATS."`
}

// wireJobs runs before the state is loaded.
func (w *wiring) wireJobs(context.Context) error {
	c := w.config
	w.Jobs = jns.New(jns.Config{
		State: w.state, Registry: w.Registry, Publisher: w.Publisher, Trail: w.Trail, Rates: w.Rates, Due: w.due, Log: c.Log,
		Manage:    w.Approval.Manage,
		Drained:   func(ctx context.Context, id string) bool { return w.Delivery.Drained(ctx, id) }, // delivery starts later
		Clustered: c.Clustered(), KeepDone: c.KeepDoneJobs, MaxJobs: c.PartyJobs, MaxBytes: int64(c.PartyJobBytes), MaxCallbacks: c.PartyCallbacks,
	})
	w.sinks[jns.CallbackSink] = func(s *subscriptions.Subscription) sink.Sink {
		return w.pushes.OpenAs(s, s.Sink.Subject, jns.CallbackMessage)
	}
	w.Duties.Jobs.Do(w.Jobs.Run)
	return nil
}
