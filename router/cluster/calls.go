package cluster

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/router/broker"
)

// waitForHolder is how long a call waits for a duty that is changing hands.
const waitForHolder = 8 * time.Second

// ErrOlderVersion is for a call that a node does not know.
var ErrOlderVersion = problem.Unavailable.New("the router is being upgraded, and the node that would do this is not yet; try again later").After(waitForHolder)

// ErrMoving refuses a call that was not begun, as its duty is changing hands.
// Offer makes such a call again for a while.
var ErrMoving = problem.Unavailable.New("the work for this call is moving to another of the router's nodes; nothing was done, so try again").After(time.Second)

// Offer returns a function that has do run on the node that holds a duty. In
// and Out cross as JSON, or as they are if they are bytes. If that node is lost
// during a call, the error is broker.ErrUnconfirmed.
func Offer[In, Out any](d *Duty, name string, do func(context.Context, In) (Out, error)) func(context.Context, In) (Out, error) {
	if d == nil || d.node.Alone() {
		return do
	}
	here := func(ctx context.Context, in In) (out Out, err error) {
		s := d.shift.Load()
		if s == nil || s.Err() != nil || !s.calls.TryRLock() {
			return out, ErrMoving
		}
		defer s.calls.RUnlock()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(s, cancel)()
		if out, err = do(ctx, in); err != nil && s.Err() != nil && problem.KindOf(err) == problem.Internal {
			err = broker.ErrUnconfirmed
		}
		return out, err
	}
	name = d.name + "/" + name
	d.node.handlers[name] = func(ctx context.Context, request []byte) ([]byte, error) {
		in, err := decode[In](request)
		if err != nil {
			return nil, err
		}
		out, err := here(ctx, in)
		if err != nil {
			return nil, err
		}
		return encode(out)
	}
	return func(ctx context.Context, in In) (out Out, err error) {
		for began := time.Now(); time.Since(began) < waitForHolder; {
			news := d.node.news.Next()
			if err := cmp.Or(ctx.Err(), d.node.Current()); err != nil {
				return out, err
			}
			if d.mine() {
				out, err = here(ctx, in)
			} else {
				out, err = there[Out](ctx, d, name, in)
			}
			if !errors.Is(err, ErrMoving) {
				return out, err
			}
			select {
			case <-news:
			case <-time.After(lookEvery / 10):
			}
		}
		return out, ErrMoving
	}
}

// there makes a call on another node, and waits while that holds the duty.
func there[Out, In any](ctx context.Context, d *Duty, name string, in In) (out Out, err error) {
	n, holder := d.node, d.holder()
	life := n.sighting(holder).Life
	if !n.in(holder, working, leaving) {
		return out, ErrMoving
	}
	request, err := encode(in)
	if err != nil {
		return out, err
	}
	answer, err := n.call(ctx, holder, name, request, func() bool {
		// A holder that hands over answers its calls first, but the news may come sooner.
		return n.Current() == nil && n.sighting(holder).Life == life && n.alive(holder) && d.holder() == holder
	})
	if err != nil {
		return out, err
	}
	return decode[Out](answer)
}

// Share returns a function that runs do here, and then on every other node
// that is listening. It does not wait for them, and one may miss it.
func Share[T any](n *Node, name string, do func(T)) func(T) {
	if n.Alone() {
		return do
	}
	tell := Tell(n, name, do)
	return func(news T) {
		do(news)
		tell(news)
	}
}

// Tell is Share with the other nodes alone. Each hears one node's news in order.
func Tell[T any](n *Node, name string, hear func(T)) func(T) {
	if n.Alone() {
		return func(T) {}
	}
	n.hearers = append(n.hearers, hearer{name, func(data []byte) {
		if news, err := decode[T](data); err == nil {
			hear(news)
		} else {
			n.config.Log.Error("cannot read another node's news", "news", name, "error", err)
		}
	}})
	return func(news T) {
		if data, err := encode(news); err == nil {
			n.publish(name, data)
		}
	}
}

// Nothing is lost on the way: not a raw value's spelling, nor that a list is absent.
var asItIs = json.JoinOptions(
	jsontext.PreserveRawStrings(true), jsontext.AllowInvalidUTF8(true), json.FormatNilSliceAsNull(true), json.FormatNilMapAsNull(true),
)

func encode[T any](value T) ([]byte, error) {
	if data, ok := any(value).([]byte); ok {
		return data, nil
	}
	return json.Marshal(value, asItIs)
}

func decode[T any](data []byte) (value T, err error) {
	if raw, ok := any(&value).(*[]byte); ok {
		*raw = data
		return value, nil
	}
	return value, json.Unmarshal(data, &value, asItIs)
}
