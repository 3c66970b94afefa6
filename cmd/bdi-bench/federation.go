package main

import (
	"context"
	"fmt"
	"net"

	"github.com/bdi-router/bdi-router/api/wire"
)

const federationMethod = `the owner and the consumer each have a router. 64 publishers post 30,000 single events, and then 4 post 50 documents of 1,000; ` +
	`each event crosses to the consumer's router, is stored there, and goes to a webhook that takes batches of up to 100. ` +
	`The baseline is the rate at which one router stores the same load while nobody subscribes. Both routers share the cores.`

func federation(ctx context.Context, r *run) error {
	return r.againstStoring(ctx, "delivered through a peer", r.hopRate)
}

// hopRate measures a load on the owner's router up to a webhook of the consumer's router.
func (r *run) hopRate(ctx context.Context, loadOf func(feed) load) (measured rates, err error) {
	// Each router must be told the other's address, so one is chosen beforehand.
	reserved, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return measured, err
	}
	defer reserved.Close()
	address := reserved.Addr().String()
	err = r.withPeer(address, consumerID).onRouter(ctx, func(owners *rig) error {
		consumers := r.withPeer(owners.server.Listen, ownerID)
		consumers.RouterArgs += " --listen " + address
		reserved.Close()
		return consumers.onRig(routerName, func(g *rig) (err error) {
			if err := g.startRouter(ctx); err != nil {
				return err
			}
			if g.consumer.token, err = g.token(ctx, consumerID); err != nil {
				return err
			}
			g.owner = owners.owner
			sinks, err := g.granted(ctx, 1, func(_ int, request *wire.NewSubscription, _ *wire.Terms) { request.Sink.Batch = batchSize })
			if err != nil {
				return err
			}
			measured, err = loadOf(g.feed(sinks.oweAll)).through(ctx, sinks.tally)
			return err
		})
	})
	return measured, err
}

// withPeer returns this run with routers that trust the one at an address for a party.
func (r *run) withPeer(address, party string) *run {
	return r.with("--peer", fmt.Sprintf(`{"url":"http://%s","parties":[%q]}`, address, party))
}
