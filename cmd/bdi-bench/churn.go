package main

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/bdi-router/bdi-router/api/wire"
)

// churn makes things come and go on a router.
type churn struct {
	*rig
	life time.Duration // of each
	dead deadSinks
}

// round adds one of each, and returns when they are gone.
func (c churn) round(ctx context.Context, n int) error {
	group, ctx := errgroup.WithContext(ctx)
	live := func(wire.Subscription) error { return sleep(ctx, c.life) }
	group.Go(func() error { return c.subscribed(c.dead.survivor(), live) })
	group.Go(func() error { return c.subscribed(c.dead.sink(n), live) })
	group.Go(func() error { return c.subscribed(wire.Sink{Type: wire.Pull}, c.poll) })
	group.Go(func() error {
		return c.subscribed(wire.Sink{Type: wire.NATS}, func(sub wire.Subscription) error { return c.listen(ctx, sub) })
	})
	group.Go(func() error { return c.job(ctx, n) })
	return group.Wait()
}

// subscribed grants a subscription for as long as use runs. Each is for one
// step of the business in six, so that they do not outweigh the steady load.
func (c churn) subscribed(sink wire.Sink, use func(wire.Subscription) error) error {
	request := wire.NewSubscription{Channel: topChannel, Sink: sink, Filters: []wire.Filter{{Exact: map[string]string{"label": bizSteps[0]}}}}
	sub, err := c.owner.approve(c.consumer, request, wire.Terms{})
	if err != nil {
		return err
	}
	if err := use(sub); err != nil {
		return err
	}
	return c.consumer.call(http.MethodDelete, "/v1/subscriptions/"+sub.ID, jsonType, nil, nil)
}

func (c churn) poll(sub wire.Subscription) error {
	reader := party{http: newClient(c.server.Listen, nil), token: c.consumer.token}
	defer reader.http.CloseIdleConnections()
	return reader.call(http.MethodGet, "/v1/subscriptions/"+sub.ID+"/notifications?wait=1", jsonType, nil, nil)
}

func (c churn) listen(ctx context.Context, sub wire.Subscription) error {
	conn, err := c.overNATS(c.consumer)
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := conn.Subscribe(sub.Sink.Subject, func(push *nats.Msg) { _ = push.Respond(nil) }); err != nil {
		return err
	}
	return sleep(ctx, c.life)
}

// job adds one that fires halfway through its life.
func (c churn) job(ctx context.Context, n int) error {
	id := "churn-" + strconv.Itoa(n)
	if err := c.owner.post("/v1/jobs", wire.JobTerms{ID: id, Name: id, CallbackPath: "api/orders/remind", DueDate: time.Now().Add(c.life / 2)}, nil); err != nil {
		return err
	}
	if err := sleep(ctx, c.life); err != nil {
		return err
	}
	return c.owner.call(http.MethodDelete, "/v1/jobs/"+id, jsonType, nil, nil)
}
