package cluster

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/router/broker"
)

const (
	beatEvery = 500 * time.Millisecond

	// Others count on a lease for leaseLife from when they hear of it. Its holder
	// gives it up stopMargin sooner, counted from before it asked, which leaves
	// time to break off what it is sending.
	leaseLife  = 3500 * time.Millisecond
	stopMargin = 500 * time.Millisecond
)

var (
	errNotCurrent = problem.Unavailable.New("this node cannot confirm that it has all that the router's nodes have decided, as too few answer or they are electing a leader; try again").After(time.Second)
	errCutOff     = errors.New("this node has been cut off for so long that it may have missed deletions; start it again")
)

// lease is an unbroken stretch of being current.
type lease struct {
	context.Context // ends with it
	end             context.CancelCauseFunc
	since           time.Time
	lasts           atomic.Int64 // from since
	lapse           *time.Timer
}

func (l *lease) holds() bool {
	return l != nil && time.Since(l.since) < time.Duration(l.lasts.Load()) && l.Err() == nil
}

// Current returns nil while this node is sure to have every change that was answered.
func (n *Node) Current() error {
	if !n.Alone() && !n.lease.Load().holds() {
		return errNotCurrent
	}
	return nil
}

// WhileCurrent returns a context that ends when this node's lease does.
func (n *Node) WhileCurrent(ctx context.Context) (context.Context, context.CancelFunc) {
	if n.Alone() {
		return ctx, func() {}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	l := n.lease.Load()
	if !l.holds() {
		cancel(errNotCurrent)
		return ctx, func() {}
	}
	stop := context.AfterFunc(l, func() { cancel(errNotCurrent) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// Join returns once the node is current. Call it when the state is loaded and
// every call has been offered. It stays current until leave is called.
func (n *Node) Join(ctx context.Context) (leave func(), err error) {
	if n.Alone() {
		return func() {}, nil
	}
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	leave = func() {
		stop()
		n.running.Wait()
	}
	if err := n.listen(life); err != nil {
		return leave, err
	}
	n.running.Go(func() { n.keepLease(life) })
	n.running.Go(func() { n.tellProgress(life) })
	for {
		news := n.news.Next()
		if n.Current() == nil {
			return leave, nil
		}
		select {
		case <-news:
		case <-ctx.Done():
			return leave, ctx.Err()
		}
	}
}

func (n *Node) enter(p phase) {
	n.phase.Store(int32(p))
	select {
	case n.renew <- struct{}{}:
	default:
	}
}

func (n *Node) keepLease(ctx context.Context) {
	for ctx.Err() == nil {
		asked, wait := time.Now(), beatEvery
		if n.beat(ctx) == nil {
			n.extend(asked)
		} else {
			wait = beatEvery / 10
		}
		select {
		case <-time.After(wait):
		case <-n.renew:
		case <-ctx.Done():
		}
	}
	// The others need not wait for a lease that has been given up.
	if l := n.lease.Swap(nil); l != nil && l.lapse.Stop() {
		l.end(broker.ErrLeaseLost)
		n.enter(gone)
		_ = n.beat(context.WithoutCancel(ctx)) // or else it runs out
	}
}

func (n *Node) beat(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*beatEvery)
	defer cancel()
	return n.rows.Put(ctx, n.config.Name, n.describe())
}

// extend renews the lease, or begins another if it has run out meanwhile.
func (n *Node) extend(asked time.Time) {
	until := asked.Add(leaseLife - stopMargin)
	if l := n.lease.Load(); l.holds() && l.lapse.Stop() {
		l.lasts.Store(int64(until.Sub(l.since)))
		l.lapse.Reset(time.Until(until))
		return
	}
	if old := n.lease.Load(); old != nil {
		old.end(broker.ErrLeaseLost)
		n.config.Log.Info("this node is current again")
	}
	l := &lease{since: time.Now()}
	l.Context, l.end = context.WithCancelCause(context.Background())
	l.lasts.Store(int64(until.Sub(l.since)))
	l.lapse = time.AfterFunc(time.Until(until), func() {
		n.config.Log.Warn("this node could not renew its lease; it delivers nothing and refuses calls until it can")
		l.end(broker.ErrLeaseLost)
		n.news.Raise()
	})
	n.lease.Store(l)
	n.news.Raise()
}
