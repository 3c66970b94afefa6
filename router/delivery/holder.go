package delivery

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/router/broker"
	"github.com/bdi-router/bdi-router/router/cluster"
	"github.com/bdi-router/bdi-router/router/tail"
)

// holder reaches the node that delivers one partition.
type holder struct {
	dispatcher atomic.Pointer[Dispatcher] // nil while that is another node

	health      func(context.Context, about[nanoseconds]) (*wire.Delivery, error)
	deadLetters func(context.Context, about[wire.Paging]) (wire.List[wire.DeadLetter], error)
	redrive     func(context.Context, about[wire.Redrive]) (wire.Redriven, error)
	replay      func(context.Context, about[wire.Replay]) (struct{}, error)
}

// about is a party's call about a subscription in which it has the right role.
type about[T any] struct {
	ID, Party string
	In        T
}

// nanoseconds is a duration as it goes between nodes.
type nanoseconds int64

// Add makes delivery a part of a partition's duty. Add partitions in order.
func (s *Service) Add(config Config, t *tail.Tail, lease func(context.Context) (*broker.Lease, error)) {
	h := s.newHolder(t.Partition.Duty)
	config.counts = s.counts
	s.holders = append(s.holders, h)
	t.Partition.Duty.Add(func(ctx context.Context) (func(context.Context) error, error) {
		fence, err := lease(ctx)
		if err != nil {
			return nil, err
		}
		d, err := Start(ctx, config, t, fence)
		if err != nil {
			return nil, err
		}
		h.dispatcher.Store(d)
		return func(ctx context.Context) error {
			defer h.dispatcher.Store(nil)
			return d.Run(ctx)
		}, nil
	})
}

func (s *Service) newHolder(duty *cluster.Duty) *holder {
	h := &holder{}
	h.health = offer(s, h, duty, "health", func(ctx context.Context, c *courier, call about[nanoseconds]) (*wire.Delivery, error) {
		return c.measure(ctx, call.Party, time.Duration(call.In)), nil
	})
	h.deadLetters = offer(s, h, duty, "deadLetters", func(ctx context.Context, c *courier, call about[wire.Paging]) (wire.List[wire.DeadLetter], error) {
		return c.deadLetters(ctx, call.In), nil
	})
	h.redrive = offer(s, h, duty, "redrive", func(ctx context.Context, c *courier, call about[wire.Redrive]) (wire.Redriven, error) {
		n, err := c.redrive(call.In.IDs)
		if err != nil {
			return wire.Redriven{}, err
		}
		return wire.Redriven{Redriven: n}, c.save(context.WithoutCancel(ctx))
	})
	h.replay = offer(s, h, duty, "replay", func(ctx context.Context, c *courier, call about[wire.Replay]) (none struct{}, err error) {
		after, err := c.partition.Locate(ctx, "from", call.In.From)
		if err == nil {
			err = c.replay(after, c.tail.Position())
		}
		if err != nil {
			return none, err
		}
		return none, c.save(context.WithoutCancel(ctx))
	})
	return h
}

// offer has a call run on a subscription's courier, wherever that is.
func offer[In, Out any](s *Service, h *holder, duty *cluster.Duty, name string, do func(context.Context, *courier, about[In]) (Out, error)) func(context.Context, about[In]) (Out, error) {
	return cluster.Offer(duty, name, func(ctx context.Context, call about[In]) (out Out, err error) {
		d := h.dispatcher.Load()
		if d == nil || d.reads.Err() != nil {
			return out, cluster.ErrMoving
		}
		if c := d.courier(call.ID); c != nil {
			return do(ctx, c, call)
		}
		return out, notPushed(s.Registry.Subscriptions.Get(call.ID))
	})
}
