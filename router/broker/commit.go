package broker

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bdi-router/bdi-router/router/await"
)

// SmallestBatch is the number of messages from which one commit, with its seven
// syncs, beats a sync for each.
const SmallestBatch = 12

// Commit stores n messages in one stream, all or none, and returns the sequence
// of the last once they are synced. Fill sets up each in turn, on a message
// without headers that it may not keep.
//
// In a cluster it waits out an election, and otherwise returns ErrUnconfirmed.
func (b *Broker) Commit(ctx context.Context, n int, fill func(i int, msg *nats.Msg)) (uint64, error) {
	for began := time.Now(); ; {
		last, err := b.commit(ctx, n, fill)
		if !b.Clustered() || err == nil || !unanswered(err) && ctx.Err() == nil {
			return last, err
		}
		// Only where nobody listened is it certain that nothing was stored.
		if !errors.Is(err, nats.ErrNoResponders) || time.Since(began) > maxElection+answerWithin || await.Pause(ctx, askAgain) != nil {
			return 0, ErrUnconfirmed
		}
	}
}

// commitPatience is how long a cluster may take to store so much.
func (b *Broker) commitPatience(messages, bytes int) time.Duration {
	if !b.Clustered() {
		return Timeout
	}
	return answerWithin + time.Duration(messages)*500*time.Microsecond + time.Duration(bytes>>20)*250*time.Millisecond
}

func (b *Broker) commit(ctx context.Context, n int, fill func(i int, msg *nats.Msg)) (uint64, error) {
	bytes := 0
	// JetStream stores the headers with each message, so the id is short.
	msg, id := nats.NewMsg(""), strconv.FormatUint(uint64(rand.Uint32()), 36)
	for i := range n {
		clear(msg.Header)
		fill(i, msg)
		if bytes += len(msg.Data); n == 1 {
			break
		}
		msg.Header.Set("Nats-Batch-Id", id)
		msg.Header.Set("Nats-Batch-Sequence", strconv.Itoa(i+1))
		if i == n-1 {
			msg.Header.Set("Nats-Batch-Commit", "1")
		} else if err := b.Conn.PublishMsg(msg); err != nil {
			return 0, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, b.commitPatience(n, bytes))
	defer cancel()
	reply, err := b.Conn.RequestMsgWithContext(ctx, msg)
	if err != nil {
		return 0, err
	}
	var ack struct {
		Error  *jetstream.APIError `json:"error"`
		Stream string              `json:"stream"`
		Seq    uint64              `json:"seq"`
	}
	if err := json.Unmarshal(reply.Data, &ack); err != nil {
		return 0, fmt.Errorf("read JetStream's answer: %w", err)
	}
	if ack.Error != nil {
		return 0, ack.Error
	}
	b.noteReached(ack.Stream, ack.Seq)
	return ack.Seq, nil
}
