package router

import (
	"context"
	"net/http"
	"time"

	"github.com/bdi-router/bdi-router/api/console"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/router/delivery"
	"github.com/bdi-router/bdi-router/router/eventlog"
	"github.com/bdi-router/bdi-router/router/pulse"
	"github.com/bdi-router/bdi-router/router/signin"
)

// testsPerSecond is the number of test deliveries that one party may ask for.
const testsPerSecond = 2

// Console holds the settings of the web console.
type Console struct {
	ConsoleLife time.Duration `default:"8h" help:"How long a sign-in to the console lasts."`
}

// wireConsole runs after wireIdentity, and before the state is loaded.
func (w *wiring) wireConsole(context.Context) error {
	c := w.config
	w.SignIn = signin.New(w.state, w.Login, c.ConsoleLife)
	w.ChannelRates = &pulse.Rates{Tree: w.Registry.Tree, Now: w.due.Now}
	w.Traffic = &pulse.Traffic{Node: c.Node, Read: w.readTraffic, Clock: c.Clock, Log: c.Log}
	w.Tester = &delivery.Tester{Registry: w.Registry, Open: w.openSink, Rates: authz.NewRates(testsPerSecond), Router: w.Issuer.ID(), Now: w.due.Now}
	w.later = append(w.later, w.Traffic.Run)
	return nil
}

// mountConsole adds the console to the REST door.
func (w *wiring) mountConsole(door *http.ServeMux) error {
	return console.Mount(door, console.Config{Table: w.API, Providers: w.signIns, Secret: w.dir.CursorSecret, Closing: w.closing})
}

func (w *wiring) readTraffic(ctx context.Context) (pulse.Reading, error) {
	survey, err := w.Delivery.Survey(ctx)
	reading := pulse.Reading{Lag: survey.Backlogs[delivery.Flowing].Age, FailingLag: survey.Backlogs[delivery.Failing].Age}
	reading.Delivered, reading.Failed = w.meter.Deliveries()
	for _, partition := range w.eventLog.Partitions {
		if partition.Number != eventlog.AuditPartition {
			reading.Published += partition.End()
		}
	}
	return reading, err
}
