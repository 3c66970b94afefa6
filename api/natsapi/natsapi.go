// Package natsapi is the NATS door onto the table of use cases.
//
// A party's messages arrive on the router's link in that party's account,
// which is what proves who sent them. Its publishes are stored in the order in
// which they arrive, even if it does not wait for the answers. Its calls on the
// service bus run side by side, in no order.
package natsapi

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"
	"golang.org/x/sync/semaphore"

	"github.com/bdi-router/bdi-router/api"
	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/router/eventlog"
	"github.com/bdi-router/bdi-router/router/links"
)

const (
	// A party may have this many publishes on their way to disk, or fewer large
	// ones, and this much waiting behind them. What comes past that is dropped
	// unanswered.
	maxUnderWay      = 1024
	maxUnderWayBytes = 64 << 20
	maxWaitingMsgs   = 500_000
	maxWaitingBytes  = 128 << 20
)

// Config sets up a door.
type Config struct {
	Table *api.Table
	Links *links.Links

	CallTimeout time.Duration // the longest that a call on the service bus may take
	MaxCalls    int           // of one party and kind, under way
}

// Door serves the parties that connect over NATS.
type Door struct {
	Config
	operations map[string]operation // by queue
}

// New returns a door.
func New(config Config) *Door { return &Door{config, operationsByQueue(config.Table)} }

// Admit is the broker's gate: it checks a token and opens the party's link.
func (d *Door) Admit(token string) (authz.Caller, error) {
	caller, err := d.Table.Login.Authenticate(context.Background(), token)
	if err = cmp.Or(err, d.Table.Registry.Current()); err != nil {
		return caller, err
	}
	if caller.Channel != "" {
		return caller, problem.Forbidden.New("a publish key is for HTTP alone")
	}
	// An account shows the party but not the token, so nobody is an operator here.
	party := authz.Caller{Party: caller.Party}
	return caller, d.Links.Ensure(party.Party, func(conn *nats.Conn) error {
		return cmp.Or(d.serve(conn, party), d.serveJobs(conn, party), d.serveBus(conn, party))
	})
}

func (d *Door) serve(conn *nats.Conn, caller authz.Caller) error {
	publish, underWay := d.Table.Find(api.Publish), semaphore.NewWeighted(maxUnderWayBytes)
	return d.subscribe(conn, wire.PublishSubjects+">", func(msg *nats.Msg) {
		weight := int64(min(max(len(msg.Data), maxUnderWayBytes/maxUnderWay), maxUnderWayBytes))
		_ = underWay.Acquire(context.Background(), weight) // fails only when the context ends
		inOrder := make(chan struct{})
		queued := sync.OnceFunc(func() { close(inOrder) })
		go func() {
			defer underWay.Release(weight)
			defer queued()
			defer d.survive()
			path := map[string]string{
				"owner": cmp.Or(header(msg, wire.OwnerHeader), caller.Party),
				"name":  strings.TrimPrefix(msg.Subject, wire.PublishSubjects),
			}
			_ = d.call(eventlog.WhenQueued(context.Background(), queued), publish, caller, msg, path)
		}()
		<-inOrder
	})
}

func (d *Door) subscribe(conn *nats.Conn, subject string, take nats.MsgHandler) error {
	sub, err := conn.Subscribe(subject, take)
	if err != nil {
		return err
	}
	return sub.SetPendingLimits(maxWaitingMsgs, max(maxWaitingBytes, 2*int(d.Table.MaxRequest)))
}

// survive keeps a panic in one call from ending the router, as net/http does.
func (d *Door) survive() {
	if cause := recover(); cause != nil {
		d.Table.Log.Error("a NATS call panicked", "cause", cause, "stack", string(debug.Stack()))
	}
}

// call runs a use case on a message, and answers it.
func (d *Door) call(ctx context.Context, u *api.UseCase, caller authz.Caller, msg *nats.Msg, params map[string]string) *problem.Problem {
	answer, err := api.Answer{}, api.TooLarge(d.Table.MaxRequest)
	if int64(len(msg.Data)) <= d.Table.MaxRequest {
		answer, err = d.Table.Call(ctx, u, caller, api.Request{Body: bytes.NewReader(msg.Data), Param: func(in api.Place, name string) string {
			if in == api.Header {
				return header(msg, name)
			}
			return params[name]
		}})
	}
	return d.answer(u, msg, answer, err)
}

// answer replies if the sender wants it, and returns the refusal if it is one.
func (d *Door) answer(u *api.UseCase, msg *nats.Msg, answer api.Answer, err error) (p *problem.Problem) {
	reply := &nats.Msg{Header: nats.Header{}}
	if err == nil && answer.Body != nil {
		reply.Data, err = api.Encode(answer.Body)
	}
	if err != nil {
		p = d.Table.Explain(u, err)
		reply.Data, _ = api.Encode(p) // a problem always encodes
		markRefused(reply.Header, p)
	}
	if msg.Reply != "" {
		_ = msg.RespondMsg(reply) // fails only if the link has closed, and then the caller asks again
	}
	return p
}

func markRefused(header nats.Header, p *problem.Problem) {
	header.Set(micro.ErrorHeader, oneLine(p.Detail))
	header.Set(micro.ErrorCodeHeader, strconv.Itoa(int(p.Kind)))
	if p.RetryAfter > 0 {
		header.Set("Retry-After", strconv.Itoa(int(math.Ceil(p.RetryAfter.Seconds()))))
	}
}

// header finds a header whatever its case, as HTTP would.
func header(msg *nats.Msg, name string) string {
	for key, values := range msg.Header {
		if strings.EqualFold(key, name) {
			return strings.Join(values, ", ")
		}
	}
	return ""
}

func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}
