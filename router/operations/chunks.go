package operations

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/router/broker"
)

// FileStream is the stream that holds the files of operations.
const FileStream = "FILES"

const (
	chunkSize = 512 << 10

	// purgeStep is in chunks. JetStream holds up the stream's other work during a purge.
	purgeStep = 128

	// A request is repeated for as long as it may take the stream to get a new leader.
	attemptTimeout = 5 * time.Second
	attemptPause   = 100 * time.Millisecond
	patience       = 20 * time.Second
)

var errLost = problem.Gone.New("the operation's file is no longer whole in the router's store; submit it again")

// chunks is the stream, in which a file is the messages on one subject.
type chunks struct {
	broker *broker.Broker
	stream jetstream.Stream
	log    *slog.Logger
}

func openChunks(ctx context.Context, b *broker.Broker, log *slog.Logger) (*chunks, error) {
	stream, err := b.EnsureStream(ctx, jetstream.StreamConfig{
		Name: FileStream, Subjects: []string{everyFile}, AllowDirect: true, AllowMsgTTL: true,
	})
	if err != nil {
		return nil, fmt.Errorf("open the files of operations: %w", err)
	}
	return &chunks{broker: b, stream: stream, log: log}, nil
}

// persist repeats a request until it succeeds, or finds the file lost.
func (c *chunks) persist(ctx context.Context, request func(context.Context) error) error {
	for began := time.Now(); ; time.Sleep(attemptPause) {
		attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
		err := request(attempt)
		cancel()
		switch {
		case err == nil || errors.Is(err, errLost):
			return err
		case ctx.Err() != nil:
			return ctx.Err()
		case time.Since(began) > patience:
			c.log.Error("the files of operations cannot be reached", "error", err)
			return problem.Unavailable.New("the router cannot reach the files of operations; try again").After(lockRetry)
		}
	}
}

// put stores a chunk, once however often it is sent.
func (c *chunks) put(ctx context.Context, subject string, number uint64, data []byte) error {
	return c.persist(ctx, func(ctx context.Context) error {
		_, err := c.broker.JetStream.Publish(ctx, subject, data, jetstream.WithMsgID(fmt.Sprint(subject, " ", number)))
		return err
	})
}

// mark leaves an empty message that the stream removes after a while.
func (c *chunks) mark(ctx context.Context, subject string, life time.Duration) error {
	return c.persist(ctx, func(ctx context.Context) error {
		_, err := c.broker.JetStream.Publish(ctx, subject, nil, jetstream.WithMsgTTL(life))
		return err
	})
}

// count asks the stream's leader for the messages on each matching subject, and the bytes on all.
func (c *chunks) count(ctx context.Context, filter string) (counts map[string]uint64, bytes int64, err error) {
	err = c.persist(ctx, func(ctx context.Context) error {
		info, err := c.stream.Info(ctx, jetstream.WithSubjectFilter(filter))
		if err != nil {
			return err
		}
		if c.broker.Clustered() && info.Cluster.Leader == "" {
			return errors.New("the stream has no leader")
		}
		counts, bytes = info.State.Subjects, int64(info.State.Bytes)
		return nil
	})
	return counts, bytes, err
}

// purge removes every chunk on a subject.
func (c *chunks) purge(ctx context.Context, subject string) error {
	counts, _, err := c.count(ctx, subject)
	for keep := counts[subject]; keep > 0 && err == nil; {
		keep -= min(keep, purgeStep)
		err = c.persist(ctx, func(ctx context.Context) error {
			return c.stream.Purge(ctx, jetstream.WithPurgeSubject(subject), jetstream.WithPurgeKeep(keep))
		})
	}
	return err
}

// chunkReader reads a file, with a few chunks in memory.
type chunkReader struct {
	chunks *chunks
	ctx    context.Context
	next   broker.Range
	left   uint64 // chunks to fetch
	batch  []broker.Message
}

func (c *chunks) open(ctx context.Context, subject string, count uint64) io.Reader {
	return &chunkReader{chunks: c, ctx: ctx, next: broker.Range{Stream: FileStream, Subject: subject}, left: count}
}

func (r *chunkReader) Read(p []byte) (int, error) {
	if len(r.batch) == 0 {
		if r.left == 0 {
			return 0, io.EOF
		}
		if err := r.chunks.persist(r.ctx, r.fetch); err != nil {
			return 0, err
		}
	}
	n := copy(p, r.batch[0].Data)
	if r.batch[0].Data = r.batch[0].Data[n:]; len(r.batch[0].Data) == 0 {
		r.batch = r.batch[1:]
	}
	return n, nil
}

// fetch asks this node's copy, and the leader's if that is behind.
func (r *chunkReader) fetch(ctx context.Context) error {
	b, wanted := r.chunks.broker, r.next
	wanted.Count = r.left
	batch, _ := b.Fetch(ctx, wanted) // any trouble shows again below
	if len(batch) == 0 {
		stream, err := b.Stream(ctx, FileStream)
		if err != nil {
			return err
		}
		wanted.Node = b.Copies(stream)[0]
		if batch, err = b.Fetch(ctx, wanted); len(batch) == 0 {
			return cmp.Or[error](err, errLost)
		}
	}
	r.batch, r.left, r.next.From = batch, r.left-uint64(len(batch)), batch[len(batch)-1].Sequence+1
	return nil
}
