package broker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/router/await"
)

const (
	// A request to a node that has died gets no answer, so a cluster's are
	// given up after answerWithin, and made again after askAgain.
	answerWithin = 2 * time.Second
	askAgain     = 50 * time.Millisecond
)

// ErrUnconfirmed reports that the cluster did not answer. A write may still take effect.
var ErrUnconfirmed = problem.Unavailable.New("too few of the router's nodes answer, so a change may or may not have taken effect; try again").After(time.Second)

var errLeaderless = errors.New("the stream has no leader")

// unanswered reports whether an error is one that a cluster gives while it has no leader.
func unanswered(err error) bool {
	const noPeers, notLeader, offline, batchIncomplete = 10005, 10009, 10118, 10176
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		code := refusal.ErrorCode
		return refusal.Code == http.StatusServiceUnavailable || code == noPeers || code == notLeader || code == offline || code == batchIncomplete
	}
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, nats.ErrNoResponders) || errors.Is(err, errLeaderless)
}

// Insist makes a request that is safe to repeat. In a cluster it repeats it
// until a leader answers, for at most Timeout.
func (b *Broker) Insist(ctx context.Context, request func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	if !b.Clustered() {
		return request(ctx)
	}
	for patience := answerWithin / 2; ; patience = min(2*patience, 2*answerWithin) {
		once, cancel := context.WithTimeout(ctx, patience)
		err := request(once)
		if cancel(); !unanswered(err) {
			return err
		}
		if await.Pause(ctx, askAgain) != nil {
			return fmt.Errorf("%w (%w)", ErrUnconfirmed, err)
		}
	}
}

// Stream returns a stream, with its state as its leader has it in CachedInfo.
// A leader that has been replaced may answer for a moment more, with an older state.
func (b *Broker) Stream(ctx context.Context, name string) (jetstream.Stream, error) {
	return b.streamFrom(ctx, name, 0)
}

// streamFrom is Stream from a leader that has come to a sequence.
func (b *Broker) streamFrom(ctx context.Context, name string, sequence uint64) (stream jetstream.Stream, err error) {
	err = b.Insist(ctx, func(ctx context.Context) (err error) {
		if stream, err = b.JetStream.Stream(ctx, name); err != nil || !b.Clustered() {
			return err
		}
		if leaderOf(stream) == "" || stream.CachedInfo().State.LastSeq < sequence {
			return errLeaderless
		}
		return nil
	})
	return stream, err
}

func leaderOf(stream jetstream.Stream) string {
	if placed := stream.CachedInfo().Cluster; placed != nil {
		return placed.Leader
	}
	return ""
}

// Copies names the nodes that hold a stream, its leader first. A broker that
// runs alone has one copy, whose name is "".
func (b *Broker) Copies(stream jetstream.Stream) []string {
	if !b.Clustered() {
		return []string{""}
	}
	nodes := []string{leaderOf(stream)}
	for _, replica := range stream.CachedInfo().Cluster.Replicas {
		nodes = append(nodes, replica.Name)
	}
	return nodes
}

// EnsureStream creates a stream on disk, or gives the one that is there these
// settings. Metadata counts only when it is created.
func (b *Broker) EnsureStream(ctx context.Context, config jetstream.StreamConfig) (stream jetstream.Stream, err error) {
	if config.Storage = jetstream.FileStorage; b.Clustered() {
		config.Replicas = Replicas
	}
	err = b.Insist(ctx, func(ctx context.Context) error {
		known, err := b.JetStream.Stream(ctx, config.Name)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			if _, err = b.JetStream.CreateStream(ctx, config); errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
				return errLeaderless // another node is making it
			}
			return err
		}
		if err == nil {
			changed := config
			changed.Metadata = maps.Clone(known.CachedInfo().Config.Metadata)
			if _, err = b.JetStream.UpdateStream(ctx, changed); errors.Is(err, jetstream.ErrStreamNotFound) {
				return errLeaderless
			}
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("open stream %s: %w", config.Name, err)
	}
	err = b.Insist(ctx, func(ctx context.Context) (err error) {
		if stream, err = b.Stream(ctx, config.Name); errors.Is(err, jetstream.ErrStreamNotFound) {
			return errLeaderless // word of it is still on its way
		}
		return err
	})
	return stream, err
}
