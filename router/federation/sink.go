package federation

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/seal"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/router/delivery/sink"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// PeerSink is the type of sink that delivers to the consumer's router.
const PeerSink wire.SinkType = "peer"

const (
	batchType    = "application/cloudevents-batch+json"
	maxBatch     = 1000
	batchTimeout = time.Minute
)

var peerSink = wire.Sink{Type: PeerSink, Batch: maxBatch}

// link is the sink of one subscription.
type link struct {
	service *Service
	sub     *subscriptions.Subscription
	life    context.Context
	close   context.CancelFunc
	wait    atomic.Int64 // after the last failure
}

// Open returns the sink of a subscription that was made through a peer.
func (s *Service) Open(sub *subscriptions.Subscription) sink.Sink {
	l := &link{service: s, sub: sub}
	l.life, l.close = context.WithCancel(context.Background())
	return l
}

func (l *link) Close() { l.close() }

// Send spends no attempt on a failure, since a dead letter would be a hole in
// the mirror. Only a notification that is too large for the peer can become one.
func (l *link) Send(batch []*subscriptions.View) sink.Outcome {
	p, err := l.service.trusted(l.sub.Via.Peer, l.sub.Consumer)
	if err == nil {
		err = l.send(p, batch)
	}
	if err == nil {
		l.wait.Store(0)
		return sink.Outcome{Result: sink.Delivered}
	}
	if problem.KindOf(err) == problem.TooLarge {
		if len(batch) == 1 {
			return sink.Outcome{Result: sink.Rejected, Cause: err.Error()}
		}
		return l.sendHalves(batch)
	}
	wait := backoff(time.Duration(l.wait.Load()))
	l.wait.Store(int64(wait))
	return sink.Outcome{Result: sink.Absent, Cause: err.Error(), RetryAfter: wait}
}

func (l *link) sendHalves(batch []*subscriptions.View) sink.Outcome {
	if outcome := l.Send(batch[:len(batch)/2]); outcome.Result != sink.Delivered {
		return outcome
	}
	return l.Send(batch[len(batch)/2:])
}

func (l *link) send(p *peer, batch []*subscriptions.View) error {
	ctx, cancel := context.WithTimeout(l.life, batchTimeout)
	defer cancel()
	select {
	case p.batches <- struct{}{}:
		defer func() { <-p.batches }()
	case <-ctx.Done():
		return p.unreachable(ctx.Err())
	}
	issuer := l.service.config.Issuer
	claims := seal.Claims{RegisteredClaims: jwt.RegisteredClaims{Issuer: issuer.ID()}, Subscription: l.sub.ID}
	body, err := seal.Batch(batch, (*subscriptions.View).Whole, claims, issuer.Sign)
	if err != nil {
		return p.trouble("cannot be sent a batch, as sealing it failed")
	}
	answer, err := p.open(ctx, func(r wire.PeerRoutes) string { return r.Notifications }, l.sub.ID,
		request{method: http.MethodPost, contentType: batchType, body: body})
	if err != nil {
		return err
	}
	return p.read(answer, nil)
}
