package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go/jetstream"
)

// Scan visits a stream's messages from r.From up to a sequence that it has
// reached, as its leader has them.
func (b *Broker) Scan(ctx context.Context, r Range, to uint64, visit func(Message) error) error {
	for r.From = max(r.From, 1); r.From <= to; {
		batch, err := b.fetchLatest(ctx, &r, to)
		if err != nil || len(batch) == 0 {
			return err
		}
		for _, m := range batch {
			if r.From = m.Sequence + 1; m.Sequence > to {
				break
			}
			if err := visit(m); err != nil {
				return err
			}
		}
	}
	return nil
}

// fetchLatest is Fetch from the leader, whose name it keeps in r.Node. It tells
// a stream that has no more messages from one that cannot read them; JetStream
// answers "not found" to both.
func (b *Broker) fetchLatest(ctx context.Context, r *Range, to uint64) (batch []Message, err error) {
	if r.Node != "" || !b.Clustered() {
		if batch, _ = b.Fetch(ctx, *r); len(batch) > 0 { // any trouble shows again below
			return batch, nil
		}
	}
	err = b.Insist(ctx, func(ctx context.Context) error {
		stream, err := b.streamFrom(ctx, r.Stream, to)
		if err != nil || stream.CachedInfo().State.Msgs == 0 || stream.CachedInfo().State.LastSeq < r.From {
			return err
		}
		r.Node = b.Copies(stream)[0]
		if batch, err = b.Fetch(ctx, *r); err != nil || len(batch) > 0 {
			return err
		}
		// The latest ones may have been deleted, or have come just now.
		last, err := b.Last(ctx, r.Stream, cmp.Or(r.Subject, stream.CachedInfo().Config.Subjects[0]))
		if err != nil || last < r.From && (last > 0 || r.Subject != "") {
			return err
		}
		if batch, err = b.Fetch(ctx, *r); err != nil || len(batch) > 0 {
			return err
		}
		return fmt.Errorf("the messages of %s from %d on cannot be read", r.Stream, r.From)
	})
	return batch, err
}

// Last asks a stream's leader for the sequence of the last message on a
// subject. It is zero if there is none, or none can be read.
func (b *Broker) Last(ctx context.Context, stream, subject string) (sequence uint64, err error) {
	err = b.Insist(ctx, func(ctx context.Context) error {
		var answer struct {
			Error   *jetstream.APIError `json:"error"`
			Message struct {
				Seq uint64 `json:"seq"`
			} `json:"message"`
		}
		reply, err := b.Conn.RequestWithContext(ctx, "$JS.API.STREAM.MSG.GET."+stream, fmt.Appendf(nil, `{"last_by_subj":%q}`, subject))
		if err == nil {
			err = json.Unmarshal(reply.Data, &answer)
		}
		if sequence = answer.Message.Seq; answer.Error != nil && !errors.Is(answer.Error, jetstream.ErrMsgNotFound) {
			return answer.Error
		}
		return err
	})
	return sequence, err
}
