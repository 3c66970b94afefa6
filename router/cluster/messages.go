package cluster

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/router/broker"
)

const (
	// A request crosses in parts of this size, as it may be larger than a message.
	partSize = 1 << 20

	// maxUnread bytes wait on one subject. Past that, messages are dropped.
	maxUnread = 256 << 20

	// lateAnswer is how long an answer may trail the news that its node has moved on.
	lateAnswer = 200 * time.Millisecond

	callHeader   = "Call"
	partHeader   = "Part" // counts down to 0
	sizeHeader   = "Size" // of the whole
	failedHeader = "Failed"
)

type handler func(context.Context, []byte) ([]byte, error)

type hearer struct {
	name string
	hear func([]byte)
}

func callSubject(node string) string { return "node." + hex.EncodeToString([]byte(node)) }

// publish tells the other nodes. One that misses it finds out by other means.
func (n *Node) publish(name string, data []byte) { _ = n.conn.Publish("nodes."+name, data) }

// listen takes other nodes' calls and news until ctx ends.
func (n *Node) listen(ctx context.Context) error {
	subscribe := func(subject string, take nats.MsgHandler) error {
		sub, err := n.conn.Subscribe(subject, take)
		if err != nil {
			return err
		}
		context.AfterFunc(ctx, func() { _ = sub.Unsubscribe() }) // fails only once the connection is closed
		return sub.SetPendingLimits(-1, maxUnread)
	}
	parts := partial{}
	err := subscribe(callSubject(n.config.Name), func(msg *nats.Msg) {
		if request, whole := parts.add(msg); whole {
			go n.serve(ctx, msg, request)
		}
	})
	err = errors.Join(err, subscribe(n.replySubject()+"*", n.takeAnswer))
	for _, h := range append(n.hearers, hearer{progressNews, n.hearProgress}) {
		err = errors.Join(err, subscribe("nodes."+h.name, func(msg *nats.Msg) { h.hear(msg.Data) }))
	}
	return err
}

// partial holds the requests of which some parts have come, by reply subject.
type partial map[string]*parts

type parts struct {
	data  []byte
	began time.Time
}

func (p partial) add(msg *nats.Msg) (request []byte, whole bool) {
	known, last := p[msg.Reply], msg.Header.Get(partHeader) == "0"
	if known == nil {
		if last {
			return msg.Data, true
		}
		maps.DeleteFunc(p, func(_ string, old *parts) bool { return time.Since(old.began) > broker.Timeout })
		known = &parts{began: time.Now()}
		p[msg.Reply] = known
	}
	if known.data = append(known.data, msg.Data...); last {
		delete(p, msg.Reply)
	}
	return known.data, last
}

func (n *Node) serve(ctx context.Context, msg *nats.Msg, request []byte) {
	answer, err := n.handle(ctx, msg, request)
	if err == nil {
		if err = msg.Respond(answer); !errors.Is(err, nats.ErrMaxPayload) {
			return
		}
		err = problem.TooLarge.New("the answer is too large to pass between the router's nodes; ask for less")
	}
	answer, _ = encode(FailureOf(err))                                                       // which is text and numbers
	_ = msg.RespondMsg(&nats.Msg{Data: answer, Header: nats.Header{failedHeader: {"true"}}}) // fails only once the connection is closed
}

func (n *Node) handle(ctx context.Context, msg *nats.Msg, request []byte) (answer []byte, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	do := n.handlers[msg.Header.Get(callHeader)]
	if do == nil {
		return nil, ErrOlderVersion
	}
	if msg.Header.Get(sizeHeader) != strconv.Itoa(len(request)) { // a part was lost
		return nil, ErrMoving
	}
	return do(ctx, request)
}

// call waits for another node's answer, for as long as one can be hoped for.
func (n *Node) call(ctx context.Context, node, name string, request []byte, hope func() bool) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, 2*broker.Timeout+leaseLife, broker.ErrUnconfirmed)
	defer cancel()
	id := strconv.FormatUint(n.calls.Add(1), 36)
	replies := make(chan *nats.Msg, 1)
	n.waiting.Store(id, replies)
	defer n.waiting.Delete(id)
	msg := &nats.Msg{Subject: callSubject(node), Reply: n.replySubject() + id, Header: nats.Header{callHeader: {name}, sizeHeader: {strconv.Itoa(len(request))}}}
	for left := max(len(request)-1, 0) / partSize; left >= 0; left-- {
		size := min(len(request), partSize)
		msg.Data, request = request[:size], request[size:]
		msg.Header.Set(partHeader, strconv.Itoa(left))
		if err := n.conn.PublishMsg(msg); err != nil {
			return nil, err
		}
	}
	for lost := false; ; lost = !hope() {
		select {
		case reply := <-replies:
			return readAnswer(reply)
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(lateAnswer):
			if lost {
				return nil, broker.ErrUnconfirmed
			}
		}
	}
}

func (n *Node) replySubject() string { return "answer." + n.life + "." }

func (n *Node) takeAnswer(msg *nats.Msg) {
	if replies, ok := n.waiting.LoadAndDelete(strings.TrimPrefix(msg.Subject, n.replySubject())); ok {
		replies.(chan *nats.Msg) <- msg
	}
}

func readAnswer(reply *nats.Msg) ([]byte, error) {
	if reply.Header.Get("Status") == "503" { // nobody listens
		return nil, ErrMoving
	}
	if reply.Header.Get(failedHeader) == "" {
		return reply.Data, nil
	}
	failure, err := decode[*Failure](reply.Data)
	return nil, cmp.Or(err, failure.Err())
}
