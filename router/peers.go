package router

import (
	"context"
	"fmt"
	"net/netip"
	"time"

	"github.com/bdi-router/bdi-router/authz/egress"
	"github.com/bdi-router/bdi-router/router/federation"
)

// Federation names the other routers that this one works with.
type Federation struct {
	Peers       []federation.PeerConfig `name:"peer" sep:"none" placeholder:"JSON" help:"A router to trust: an object with url, parties and optionally name, id and ca. Repeat for more."`
	PeerSilence time.Duration           `default:"5m" help:"How long a grant from a peer runs on without word from that peer. Then delivery waits."`
}

// wireFederation runs before the state is loaded.
func (w *wiring) wireFederation(context.Context) (err error) {
	c := w.config
	w.Federation, err = federation.New(federation.Config{
		Peers: c.Peers, Silence: c.PeerSilence,
		State: w.state, Registry: w.Registry, EventLog: w.eventLog, Publisher: w.Publisher, Approval: w.Approval,
		Sources: w.Sources, Exporter: w.Exporter, Trail: w.Trail, Issuer: w.Issuer, Keys: w.Keys,
		Guard: c.OperatorsGuard(), Due: w.due, Log: c.Log, Closing: w.closing,
	})
	if err != nil {
		return fmt.Errorf("--peer: %w", err)
	}
	w.sinks[federation.PeerSink] = w.Federation.Open
	w.Duties.Approval.After(w.Federation.Resume, w.Federation.Run)
	w.later = append(w.later, w.Federation.KeepDescribed)
	return nil
}

// OperatorsGuard is for URLs that the operator chose, which are often on a private network.
func (c *Config) OperatorsGuard() *egress.Guard {
	return egress.New(egress.Config{
		Allow: []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("::/0")}, Resolver: c.Resolver,
	})
}
