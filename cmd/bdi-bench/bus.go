package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/bdi-router/bdi-router/api/wire"
)

const busMethod = `10,000 calls of 500 bytes, one at a time, from one party to another's echo service, both on NATS over TCP. ` +
	`Each alternates with the baseline: the same request to the same instance from within the owner's account, which is not relayed.`

func serviceBus(ctx context.Context, r *run) error {
	return r.onRouter(ctx, func(g *rig) error {
		var service wire.Service
		terms := wire.ServiceTerms{Operations: []wire.QueuedOperation{{Name: "echo"}}, Allowed: []string{consumerID}}
		if err := g.owner.post("/v1/services", wire.NewService{Name: "bench", ServiceTerms: terms}, &service); err != nil {
			return err
		}
		var conns []*nats.Conn
		for _, p := range []*party{g.owner, g.owner, g.consumer} {
			conn, err := g.overNATS(p)
			if err != nil {
				return err
			}
			defer conn.Close()
			conns = append(conns, conn)
		}
		op, instance, neighbour, caller := service.Operations[0], conns[0], conns[1], conns[2]
		_, err := instance.QueueSubscribe(op.ServedOn, wire.Instances, func(call *nats.Msg) {
			_ = call.Respond(call.Data) // a failure shows as a call without an answer
		})
		if err := errors.Join(err, instance.Flush()); err != nil {
			return err
		}
		var direct, relayed []time.Duration
		warmUp := r.scaled(1000)
		for n := range warmUp + r.scaled(10_000) {
			payload := fmt.Appendf(nil, "%500d", n)
			alone, aloneErr := timeEcho(ctx, neighbour, op.ServedOn, payload)
			through, err := timeEcho(ctx, caller, op.Queue, payload)
			if err := errors.Join(aloneErr, err); err != nil {
				return err
			}
			direct, relayed = append(direct, alone), append(relayed, through)
		}
		alone, through := median(direct[warmUp:]), median(relayed[warmUp:])
		r.recordTime("a direct request, p50", alone, nil)
		r.recordTime("a relayed call, p50", through, nil)
		r.recordTime("added by the relay", through-alone, atMost(1))
		return nil
	})
}

func timeEcho(ctx context.Context, conn *nats.Conn, subject string, payload []byte) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	start := time.Now()
	reply, err := conn.RequestWithContext(ctx, subject, payload)
	took := time.Since(start)
	if err == nil && !bytes.Equal(reply.Data, payload) {
		err = fmt.Errorf("%s answered %.500s", subject, reply.Data)
	}
	return took, err
}
