package operations

import (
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
	js     jetstream.JetStream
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
	return &chunks{js: b.JetStream, stream: stream, log: log}, nil
}

// persist repeats a request until it succeeds or gives a problem.
func (c *chunks) persist(ctx context.Context, request func(context.Context) error) error {
	for began := time.Now(); ; time.Sleep(attemptPause) {
		attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
		err := request(attempt)
		cancel()
		switch {
		case err == nil || problem.KindOf(err) != problem.Internal:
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
		_, err := c.js.Publish(ctx, subject, data, jetstream.WithMsgID(fmt.Sprint(subject, " ", number)))
		return err
	})
}

// mark leaves an empty message that the stream removes after a while.
func (c *chunks) mark(ctx context.Context, subject string, life time.Duration) error {
	return c.persist(ctx, func(ctx context.Context) error {
		_, err := c.js.Publish(ctx, subject, nil, jetstream.WithMsgTTL(life))
		return err
	})
}

// count asks the stream's leader for the messages on each matching subject, and the bytes on all.
func (c *chunks) count(ctx context.Context, filter string) (counts map[string]uint64, bytes int64, err error) {
	err = c.persist(ctx, func(ctx context.Context) error {
		info, err := c.stream.Info(ctx, jetstream.WithSubjectFilter(filter))
		if err == nil {
			counts, bytes = info.State.Subjects, int64(info.State.Bytes)
		}
		return err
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

// chunkReader reads a file, with one chunk in memory.
type chunkReader struct {
	chunks  *chunks
	ctx     context.Context
	subject string
	total   uint64

	fetched uint64
	after   uint64 // the sequence of the last chunk
	rest    []byte
}

func (r *chunkReader) Read(p []byte) (int, error) {
	if len(r.rest) == 0 {
		if r.fetched == r.total {
			return 0, io.EOF
		}
		if err := r.chunks.persist(r.ctx, r.fetch); err != nil {
			return 0, err
		}
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

func (r *chunkReader) fetch(ctx context.Context) error {
	msg, err := r.chunks.stream.GetMsg(ctx, r.after+1, jetstream.WithGetMsgSubject(r.subject))
	if err == nil {
		r.fetched, r.after, r.rest = r.fetched+1, msg.Sequence, msg.Data
	}
	// Any replica answers, and it may be behind.
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		if counts, _, failure := r.chunks.count(ctx, r.subject); failure == nil && counts[r.subject] != r.total {
			return errLost
		}
	}
	return err
}
