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

const (
	bucketPrefix = "KV_"

	// JournalPrefix begins the name of a stream whose messages are on their way to
	// another. It is never copied: whoever copies must first see it emptied.
	JournalPrefix = "JOURNAL_"
)

// Dump describes a stream that was written out.
type Dump struct {
	Name     string         `json:"name"`
	Config   jsontext.Value `json:"config"` // JetStream's
	Messages uint64         `json:"messages"`
	Last     uint64         `json:"last"` // the stream's last sequence
}

// matches refuses a stream that does not hold what was written out.
func (d Dump) matches(stream jetstream.Stream) error {
	if state := stream.CachedInfo().State; state.Msgs != d.Messages || state.LastSeq != d.Last {
		return fmt.Errorf("it has %d messages up to %d, and should have %d up to %d", state.Msgs, state.LastSeq, d.Messages, d.Last)
	}
	return nil
}

// Streams names the streams to copy, and counts their messages. Dumped in this order,
// progress never runs ahead of the state, nor either of them ahead of the log.
func (b *Broker) Streams(ctx context.Context, except ...string) (names []string, messages uint64, err error) {
	// A cluster's list of streams with their state leaves out those that are electing a leader.
	err = b.Insist(ctx, func(ctx context.Context) error {
		names = nil
		listed := b.JetStream.StreamNames(ctx)
		for name := range listed.Name() {
			names = append(names, name)
		}
		return listed.Err()
	})
	names = slices.DeleteFunc(names, func(name string) bool {
		return slices.Contains(except, name) || strings.HasPrefix(name, JournalPrefix)
	})
	for _, name := range names {
		stream, err := b.Stream(ctx, name)
		if err != nil {
			return nil, 0, err
		}
		messages += stream.CachedInfo().State.Msgs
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
	return names, messages, err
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
	stream, err := b.Stream(ctx, name)
	if err != nil {
		return dump, err
	}
	info := stream.CachedInfo()
	dump = Dump{Name: name, Last: info.State.LastSeq}
	if dump.Config, err = jsonv1.Marshal(info.Config); err != nil {
		return dump, err
	}
	each := func(visit func(Message) error) error {
		return b.Scan(ctx, Range{Stream: name, From: info.State.FirstSeq}, dump.Last, visit)
	}
	if strings.HasPrefix(name, bucketPrefix) {
		var rows []Message
		if rows, dump.Last, err = b.rows(ctx, name); err != nil {
			return dump, err
		}
		each = func(visit func(Message) error) (err error) {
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
	err = each(func(m Message) error {
		dump.Messages++
		defer written()
		return m.write(w)
	})
	if err != nil {
		return dump, err
	}
	// An empty entry marks the end.
	return dump, cmp.Or(Message{}.write(w), compressor.Close())
}

func writeExtent(w *archive.Writer, first, last uint64) error {
	extent, err := json.Marshal(struct {
		First uint64 `json:"first_seq"`
		Last  uint64 `json:"last_seq"`
	}{first, last})
	if err != nil {
		return err
	}
	return Message{Subject: "state.json", Data: extent}.write(w)
}

func (m Message) write(w *archive.Writer) error {
	header := &archive.Header{Name: m.Subject, Sequence: m.Sequence, PayloadSize: int64(len(m.Data))}
	if !m.At.IsZero() {
		header.Timestamp = m.At.UnixNano()
	}
	err := w.WriteHeader(header)
	if err == nil {
		_, err = w.Write(m.Data)
	}
	return err
}

// maxRounds ends the chase of a bucket that never stands still.
const maxRounds = 10_000

// rows returns a bucket's rows as they stood at a sequence, in order. It reads
// on in rounds, up to the stream's end as each begins. A version that was
// overwritten before it was read has its successor in the next round, so after
// a round that misses nothing, every row is there.
func (b *Broker) rows(ctx context.Context, name string) (rows []Message, last uint64, err error) {
	latest := map[string]Message{}
	for range maxRounds {
		stream, err := b.Stream(ctx, name)
		if err != nil {
			return nil, 0, err
		}
		info := stream.CachedInfo()
		missed := info.State.LastSeq - last
		err = b.Scan(ctx, Range{Stream: name, From: last + 1}, info.State.LastSeq, func(m Message) error {
			if missed, latest[m.Subject] = missed-1, m; len(m.Data) == 0 {
				delete(latest, m.Subject)
			}
			return nil
		})
		if last = info.State.LastSeq; missed == 0 || err != nil {
			return slices.SortedFunc(maps.Values(latest), func(a, b Message) int { return cmp.Compare(a.Sequence, b.Sequence) }), last, err
		}
	}
	return nil, 0, errors.New("it changes faster than it can be read")
}
