package main

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/bdi-router/bdi-router/api/wire"
)

const (
	ownerID    = "EU.EORI.NL000000001"
	consumerID = "EU.EORI.NL000000002"

	// topChannel is there on every router that a rig starts.
	topChannel = "container"

	routerName = "router"
)

// rig is the setting of one measurement: a fresh folder, at most one server,
// and the sinks that it sends to.
type rig struct {
	*run
	sender string // whose deliveries are counted
	dir    string
	events *events

	server          *process
	others          []*process // the further nodes of a cluster
	owner, consumer *party

	tallies []*tally
	closers []func() error
}

// onRig measures on a new rig, and clears it away. Deliveries are counted once
// the server has stopped, so that a late duplicate is seen.
func (r *run) onRig(sender string, measure func(*rig) error) error {
	dir, err := os.MkdirTemp(r.Dir, "data-")
	if err != nil {
		return err
	}
	g := &rig{run: r, sender: sender, dir: dir, events: newEvents(r.Seed), owner: &party{}, consumer: &party{}}
	err = measure(g)
	err = errors.Join(err, g.stopServer())
	for _, closer := range slices.Backward(g.closers) {
		err = errors.Join(err, closer())
	}
	for _, t := range g.tallies {
		r.Deliveries[sender] = r.Deliveries[sender].plus(t.total())
	}
	return errors.Join(err, os.RemoveAll(dir))
}

// onRouter is onRig with a router running, on which the owner has topChannel.
func (r *run) onRouter(ctx context.Context, measure func(*rig) error) error {
	return r.onRig(routerName, func(g *rig) (err error) {
		if err := g.startRouter(ctx); err != nil {
			return err
		}
		if g.owner.token, err = g.token(ctx, ownerID); err != nil {
			return err
		}
		if g.consumer.token, err = g.token(ctx, consumerID); err != nil {
			return err
		}
		if err := g.owner.createChannel(topChannel, wire.Settings{}); err != nil {
			return err
		}
		return measure(g)
	})
}

// startRouter starts the router, or restarts it on the same folder.
func (g *rig) startRouter(ctx context.Context) error {
	if g.nodes > 0 {
		return g.startNodes(ctx)
	}
	return g.startServer(ctx, g.Router, g.serveArgs(g.dir)...)
}

func (g *rig) serveArgs(dir string, more ...string) []string {
	return slices.Concat([]string{
		"serve", "--data", dir, "--listen", "127.0.0.1:0", "--nats-listen", "127.0.0.1:0",
		"--allow-sinks", "127.0.0.0/8", "--log-format", "json",
	}, more, strings.Fields(g.RouterArgs))
}

func (g *rig) startServer(ctx context.Context, binary string, args ...string) (err error) {
	if err := g.stopServer(); err != nil {
		return err
	}
	if g.server, err = startProcess(ctx, binary, args...); err != nil {
		return err
	}
	g.connect(g.server.Listen)
	return nil
}

func (g *rig) connect(address string) {
	g.owner.http, g.consumer.http = newClient(address, nil), newClient(address, nil)
}

func (g *rig) stopServer() error {
	var stopping errgroup.Group
	if g.server != nil {
		g.owner.http.CloseIdleConnections()
		g.consumer.http.CloseIdleConnections()
		stopping.Go(g.server.stop)
	}
	for _, node := range g.others {
		stopping.Go(node.stop)
	}
	g.server, g.others = nil, nil
	return stopping.Wait()
}

func (g *rig) token(ctx context.Context, party string) (string, error) {
	token, err := output(command(ctx, g.Router, "token", party, "--data", g.dir))
	return strings.TrimSpace(string(token)), err
}

// newParty returns one beside the owner and the consumer.
func (g *rig) newParty(ctx context.Context, id string) (*party, error) {
	token, err := g.token(ctx, id)
	return &party{http: g.owner.http, token: token}, err
}

// overNATS connects a party. Without reconnection, the connection ends with the router.
func (g *rig) overNATS(p *party) (*nats.Conn, error) {
	return nats.Connect(g.server.NATS, nats.Token(p.token), nats.NoReconnect())
}

// tally returns one for so many sinks, which find a notification's id after marker.
func (g *rig) tally(sinks int, marker string) *tally {
	t := newTally(sinks, marker)
	g.tallies = append(g.tallies, t)
	return t
}

// recordRSS records the router's resident memory at this moment.
func (g *rig) recordRSS(name string, limit *goal) error {
	rss, err := g.server.rss()
	if err == nil {
		g.record(name, rss, megabytes, limit)
	}
	return err
}
