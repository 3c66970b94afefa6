package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bdi-router/bdi-router/router/await"
	"github.com/bdi-router/bdi-router/router/broker"
)

const (
	lookEvery   = 250 * time.Millisecond // for leases that have run out
	retryWork   = time.Second
	finishCalls = time.Second // before a handover breaks them off
)

// Work gets a duty ready, and returns the function that does it until its
// context ends. Both are called anew each time that this node takes the duty.
// If the context's cause is broker.ErrLeaseLost, the work must stop at once;
// otherwise it may first finish what is under way.
type Work func(context.Context) (run func(context.Context) error, err error)

// Duty is work that one node does at a time. That is not certain while a node
// is stalled, so each step must be a fenced write, a compare-and-set or safe to repeat.
type Duty struct {
	node  *Node
	name  string
	works []Work
	shift atomic.Pointer[shift] // nil unless this node does it now
}

// holding is a duty's row.
type holding struct {
	Node string `json:"node"`
}

// shift is one stretch of doing a duty. It takes calls until it ends.
type shift struct {
	context.Context
	calls sync.RWMutex // held for reading through each
}

// Duty declares one. Every node must declare the same, in the same order.
func (n *Node) Duty(name string) *Duty {
	d := &Duty{node: n, name: name}
	n.duties = append(n.duties, d)
	return d
}

// Add makes work a part of the duty.
func (d *Duty) Add(work Work) { d.works = append(d.works, work) }

// After is Add for work that cannot fail once it is ready.
func (d *Duty) After(ready func(context.Context) error, run func(context.Context)) {
	d.Add(func(ctx context.Context) (func(context.Context) error, error) {
		return func(ctx context.Context) error {
			run(ctx)
			return nil
		}, ready(ctx)
	})
}

// Do is After for work that needs no readying.
func (d *Duty) Do(run func(context.Context)) {
	d.After(func(context.Context) error { return nil }, run)
}

// begin readies every part, and returns the function that runs them until one fails.
func (d *Duty) begin(ctx context.Context) (run func(context.Context) error, err error) {
	var parts []func(context.Context) error
	run = func(ctx context.Context) (first error) {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		ended := make(chan error, len(parts))
		for _, part := range parts {
			go func() { ended <- part(ctx) }()
		}
		for range parts {
			if first = cmp.Or(first, <-ended); first != nil {
				stop()
			}
		}
		if first == nil {
			<-ctx.Done()
		}
		return first
	}
	for _, work := range d.works {
		part, err := work(ctx)
		if err != nil {
			ended, end := context.WithCancel(ctx)
			end()
			return nil, cmp.Or(err, run(ended))
		}
		parts = append(parts, part)
	}
	return run, nil
}

func (d *Duty) holder() string { return cmp.Or(d.node.holdings.Get(d.name), &holding{}).Node }

func (d *Duty) mine() bool { return d.holder() == d.node.config.Name }

// Elsewhere reports whether another node holds the duty, and is alive.
func (d *Duty) Elsewhere() bool {
	return !d.node.Alone() && !d.mine() && d.node.in(d.holder(), working, leaving)
}

// wanted is the node that should hold the duty, or "". Each duty has a home, so
// that only a dead node's duties move, and those are spread over the others.
func (d *Duty) wanted() string {
	n, place := d.node, slices.Index(d.node.duties, d)
	names := n.names()
	if len(names) > 0 && n.in(names[place%len(names)], working) {
		return names[place%len(names)]
	}
	willing := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !n.in(name, working) })
	if len(willing) == 0 {
		return ""
	}
	return willing[place/len(names)%len(willing)]
}

// attend takes the duty whenever it falls to this node, until ctx ends.
func (d *Duty) attend(ctx context.Context) {
	n, me := d.node, d.node.config.Name
	for ctx.Err() == nil {
		news, l := n.news.Next(), n.lease.Load()
		switch holder, wanted := d.holder(), d.wanted(); {
		case !l.holds():
		case holder == me && wanted == me:
			if err := d.work(ctx, l); err != nil && l.holds() && d.mine() && !errors.Is(err, context.Canceled) {
				n.config.Log.Error("a duty failed, and will be begun again", "duty", d.name, "error", err)
				_ = await.Pause(ctx, retryWork) // the loop looks at ctx
			}
			continue
		case holder == me && wanted != "":
			d.pass(ctx, me, "")
		case wanted == me && !n.in(holder, working, leaving):
			d.pass(ctx, holder, me)
		}
		select {
		case <-news:
		case <-time.After(lookEvery):
		case <-ctx.Done():
		}
	}
	d.pass(ctx, me, "")
}

// pass changes the holder, unless another node has. After a failure attend tries again.
func (d *Duty) pass(ctx context.Context, from, to string) {
	_, _ = d.node.holdings.Update(ctx, d.name, func(old *holding) (*holding, error) {
		if cmp.Or(old, &holding{}).Node != from {
			return old, nil
		}
		return &holding{to}, nil
	})
}

// work does the duty until it is lost, or falls to another node.
func (d *Duty) work(ctx context.Context, l *lease) error {
	held, lose := context.WithCancelCause(l)
	defer lose(nil)
	busy, stop := context.WithCancel(held)
	defer stop()
	defer context.AfterFunc(ctx, stop)()
	go d.guard(held, lose, stop)

	run, err := d.begin(busy)
	if err != nil {
		return cmp.Or(busy.Err(), err)
	}
	s := &shift{Context: held}
	d.shift.Store(s)
	d.node.news.Raise()
	d.node.config.Log.Debug("took a duty", "duty", d.name)
	err = run(busy)
	d.shift.Store(nil)
	impatient := time.AfterFunc(finishCalls, func() { lose(broker.ErrUnconfirmed) })
	s.calls.Lock()
	defer impatient.Stop()
	d.node.config.Log.Debug("gave up a duty", "duty", d.name)
	return err
}

// guard ends a shift: at once if another node has taken the duty, and gently if one should have it.
func (d *Duty) guard(held context.Context, lose context.CancelCauseFunc, stop context.CancelFunc) {
	for held.Err() == nil {
		news := d.node.news.Next()
		if !d.mine() {
			lose(broker.ErrLeaseLost)
		} else if d.wanted() != d.node.config.Name {
			stop()
		}
		select {
		case <-news:
		case <-held.Done():
		}
	}
}
