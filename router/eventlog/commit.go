package eventlog

import (
	"context"
	"errors"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// commit stores frames after the sequence end, all or none, and returns once
// they are synced. If the stream does not end there, it stores nothing and
// returns an error for which broker.IsStale holds.
func (p *Partition) commit(ctx context.Context, end uint64, frames [][]byte) error {
	last, err := p.log.config.Broker.Commit(ctx, len(frames), func(i int, msg *nats.Msg) {
		if msg.Subject, msg.Data = p.subject, frames[i]; i == 0 {
			msg.Header.Set(jetstream.ExpectedLastSeqHeader, strconv.FormatUint(end, 10))
		}
	})
	if err == nil && last != end+uint64(len(frames)) {
		return errors.New("JetStream confirmed another sequence than the one expected")
	}
	return err
}
