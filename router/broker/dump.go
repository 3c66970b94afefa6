package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats-server/v2/server/archive"
	"github.com/nats-io/nats.go/jetstream"
)

const bucketPrefix = "KV_"

// Dump describes a stream that was written out.
type Dump struct {
	Name     string         `json:"name"`
	Config   jsontext.Value `json:"config"` // JetStream's
	Messages uint64         `json:"messages"`
	Last     uint64         `json:"last"` // the stream's last sequence
}

// Streams names the streams, and counts their messages. Dumped in this order,
// progress never runs ahead of the state, nor either of them ahead of the log.
func (b *Broker) Streams(ctx context.Context, except ...string) (names []string, messages uint64, err error) {
	streams := b.JetStream.ListStreams(ctx)
	for info := range streams.Info() {
		if !slices.Contains(except, info.Config.Name) {
			names, messages = append(names, info.Config.Name), messages+info.State.Msgs
		}
	}
	rank := func(name string) int {
		switch {
		case name == bucketPrefix+"progress":
			return 0
		case strings.HasPrefix(name, bucketPrefix):
			return 1
		}
		return 2
	}
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b)) })
	return names, messages, streams.Err()
}

// Dump writes a stream in the form that JetStream restores, with its sequences
// and timestamps, and calls written after each message. A bucket is written as
// it stood at one moment, and a log up to where it ended when Dump began.
//
// JetStream's own snapshot will not do: it fixes the last sequence and then
// reads, so it leaves out any key that is written again before it is reached.
func (b *Broker) Dump(ctx context.Context, name string, out io.Writer, written func()) (Dump, error) {
	dump, err := b.dump(ctx, name, out, written)
	if err != nil {
		return dump, fmt.Errorf("copy stream %s: %w", name, err)
	}
	return dump, nil
}

func (b *Broker) dump(ctx context.Context, name string, out io.Writer, written func()) (dump Dump, err error) {
	s, err := b.newScanner(ctx, name)
	if err != nil {
		return dump, err
	}
	defer s.conn.Close()
	info := s.stream.CachedInfo()
	dump = Dump{Name: name, Last: info.State.LastSeq}
	if dump.Config, err = jsonv1.Marshal(info.Config); err != nil {
		return dump, err
	}
	each := func(visit func(stored) error) error { return s.scan(ctx, info.State.FirstSeq, dump.Last, visit) }
	if strings.HasPrefix(name, bucketPrefix) {
		var rows []stored
		if rows, dump.Last, err = s.rows(ctx); err != nil {
			return dump, err
		}
		each = func(visit func(stored) error) (err error) {
			for i := 0; i < len(rows) && err == nil; i++ {
				err = visit(rows[i])
			}
			return err
		}
	}
	compressor := s2.NewWriter(out, s2.WriterConcurrency(1))
	w := archive.NewWriter(compressor)
	if err := writeExtent(w, max(info.State.FirstSeq, min(dump.Last, 1)), dump.Last); err != nil {
		return dump, err
	}
	err = each(func(m stored) error {
		dump.Messages++
		defer written()
		return m.write(w)
	})
	// An empty entry marks the end.
	return dump, cmp.Or(err, stored{}.write(w), compressor.Close())
}

func writeExtent(w *archive.Writer, first, last uint64) error {
	extent, err := json.Marshal(struct {
		First uint64 `json:"first_seq"`
		Last  uint64 `json:"last_seq"`
	}{first, last})
	if err != nil {
		return err
	}
	return stored{subject: "state.json", data: extent}.write(w)
}

// stored is a message of a stream. Its headers are left out: they only steered its storing.
type stored struct {
	subject  string
	sequence uint64
	at       int64 // in nanoseconds
	data     []byte
}

func (m stored) write(w *archive.Writer) error {
	err := w.WriteHeader(&archive.Header{Name: m.subject, Sequence: m.sequence, Timestamp: m.at, PayloadSize: int64(len(m.data))})
	if err == nil {
		_, err = w.Write(m.data)
	}
	return err
}

// maxRounds ends the chase of a bucket that never stands still.
const maxRounds = 10_000

// rows returns a bucket's rows as they stood at a sequence, in order. It reads
// on in rounds, up to the stream's end as each begins. A version that was
// overwritten before it was read has its successor in the next round, so after
// a round that misses nothing, every row is there.
func (s *scanner) rows(ctx context.Context) (rows []stored, last uint64, err error) {
	latest := map[string]stored{}
	for range maxRounds {
		var info *jetstream.StreamInfo
		if info, err = s.stream.Info(ctx); err != nil {
			return nil, 0, err
		}
		missed := info.State.LastSeq - last
		err = s.scan(ctx, last+1, info.State.LastSeq, func(m stored) error {
			if missed, latest[m.subject] = missed-1, m; len(m.data) == 0 {
				delete(latest, m.subject)
			}
			return nil
		})
		if last = info.State.LastSeq; missed == 0 || err != nil {
			return slices.SortedFunc(maps.Values(latest), func(a, b stored) int { return cmp.Compare(a.sequence, b.sequence) }), last, err
		}
	}
	return nil, 0, errors.New("it changes faster than it can be read")
}
