package broker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/bdi-router/bdi-router/router/await"
)

// ErrLeaseLost reports a write by a holder whose lease has been taken over.
var ErrLeaseLost = errors.New("the lease has been taken over")

// Leases hands out the right to do background work, and stores that work's
// progress. Progress has a bucket of its own, as it changes often and only
// the holder reads it.
type Leases struct{ bucket *bucket }

// OpenLeases opens the store of leases and progress.
func (b *Broker) OpenLeases(ctx context.Context) (*Leases, error) {
	bucket, err := b.openBucket(ctx, "progress")
	return &Leases{bucket}, err
}

// Lease is the right to do one piece of background work. JetStream refuses its
// writes from the moment that the lease is taken again.
type Lease struct {
	name   string
	bucket *bucket
	fence  guard
}

type leaseRow struct {
	Taken time.Time `json:"taken"`
}

// Take takes a lease from whoever holds it. The name must be a plain word.
func (l *Leases) Take(ctx context.Context, name string) (*Lease, error) {
	key := rowKey("lease", name)
	revision, err := l.bucket.revision(ctx, key)
	if err == nil {
		revision, err = put(ctx, l.bucket, key, &leaseRow{Taken: time.Now()}, guard{key, revision})
	}
	if err != nil {
		return nil, fmt.Errorf("take lease %s: %w", name, err)
	}
	return &Lease{name: name, bucket: l.bucket, fence: guard{key, revision}}, nil
}

// Progress is a table of rows that belong to a lease.
type Progress[T any] struct {
	lease *Lease
	table string
}

// NewProgress returns one of a lease's tables. Its name is part of the stored format.
func NewProgress[T any](lease *Lease, name string) Progress[T] {
	return Progress[T]{lease: lease, table: lease.name + "_" + name}
}

// Save stores a row, or deletes it if value is nil.
func (p Progress[T]) Save(ctx context.Context, key string, value *T) error {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	bucket, fence := p.lease.bucket, p.lease.fence
	for {
		if _, err := put(ctx, bucket, rowKey(p.table, key), value, fence); !errors.Is(err, errStale) {
			return err
		}
		// A cluster also refuses a write while another behind the same fence is
		// on its way, as one that was given up may be.
		revision, err := bucket.revision(ctx, fence.key)
		if err != nil {
			return err
		}
		if revision != fence.revision {
			return ErrLeaseLost
		}
		if err := await.Pause(ctx, askAgain); err != nil {
			return err
		}
	}
}

// Load returns every row by its key.
func (p Progress[T]) Load(ctx context.Context) (map[string]*T, error) {
	bucket, rows := p.lease.bucket, map[string]*T{}
	stream, err := bucket.broker.streamFrom(ctx, bucket.stream, p.lease.fence.revision)
	if err != nil {
		return nil, fmt.Errorf("load %s: %w", p.table, err)
	}
	err = bucket.broker.Scan(ctx, Range{Stream: bucket.stream, Subject: bucket.prefix + p.table + ".*"}, stream.CachedInfo().State.LastSeq, func(m Message) error {
		_, key, err := bucket.split(m.Subject)
		if delete(rows, key); err != nil || len(m.Data) == 0 {
			return err
		}
		rows[key] = new(T)
		return json.Unmarshal(m.Data, rows[key])
	})
	if err != nil {
		return nil, fmt.Errorf("load %s: %w", p.table, err)
	}
	return rows, nil
}
