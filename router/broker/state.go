package broker

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/bdi-router/bdi-router/router/await"
)

const (
	// maxUnapplied changes wait for the follower. It fetches those that are dropped.
	maxUnapplied = 1 << 14

	// overdue is how long a change may be known of and not have come.
	overdue = 250 * time.Millisecond
)

// State is the router's control state: tables in one bucket, mirrored in
// memory by one follower. Every change, this node's too, reaches memory through
// that follower, so all tables and their observers see one order of changes.
type State struct {
	broker *Broker
	bucket *bucket
	tables map[string]func(row string, value []byte, revision uint64) error
	nodes  Nodes // nil on a router that runs alone

	stop    context.CancelFunc
	stopped chan struct{}
	missed  chan struct{} // signals a change that is overdue
	broken  atomic.Pointer[error]

	// The follower has taken the changes up to position, but may have skipped
	// some whose rows were written again by whole.
	position, whole uint64

	applied  atomic.Uint64 // every change up to it is in memory, or a later one to its row
	advanced await.Signal
}

// Nodes is the cluster that shares a state.
type Nodes interface {
	// Current returns nil while this node is sure to have every change that was answered.
	Current() error
	// Spread returns once every other node has a revision, or is no longer current.
	Spread(ctx context.Context, revision uint64) error
}

// OpenState opens the control state. Declare its tables, then call Load.
func (b *Broker) OpenState(ctx context.Context) (*State, error) {
	bucket, err := b.openBucket(ctx, "state")
	if err != nil {
		return nil, err
	}
	return &State{
		broker: b, bucket: bucket, tables: map[string]func(string, []byte, uint64) error{},
		stopped: make(chan struct{}), missed: make(chan struct{}, 1),
	}, nil
}

// ShareWith makes the state that of a cluster. Call it before Load.
func (s *State) ShareWith(nodes Nodes) { s.nodes = nodes }

// Load reads every row into memory, and then follows changes until Close.
func (s *State) Load() error {
	changes := make(chan *nats.Msg, maxUnapplied)
	sub, err := s.broker.Conn.ChanSubscribe(s.bucket.changes, changes)
	if err != nil {
		return fmt.Errorf("follow the state: %w", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	if err := s.catchUp(ctx); err != nil {
		s.fail(err)
	}
	go func() {
		defer close(s.stopped)
		defer func() { _ = sub.Unsubscribe() }() // fails only once the connection is closed
		s.follow(ctx, changes)
		s.fail(errors.New("the state is no longer followed"))
	}()
	return s.Broken()
}

// follow applies the changes that the bucket's leader republishes, and fetches
// any that it has missed.
func (s *State) follow(ctx context.Context, changes <-chan *nats.Msg) {
	for ctx.Err() == nil {
		select {
		case msg := <-changes:
			if m, err := readMessage(msg); err == nil && m.Sequence <= s.position+1 {
				s.take(m)
				s.advance()
				continue
			}
		case <-s.missed:
			if len(changes) > 0 {
				continue
			}
		case <-ctx.Done():
			return
		}
		err := s.catchUp(ctx)
		for errors.Is(err, ErrUnconfirmed) && ctx.Err() == nil {
			err = s.catchUp(ctx)
		}
		if err != nil && ctx.Err() == nil {
			s.fail(err)
		}
	}
}

// catchUp reads up to where the bucket ends now. That keeps only a row's last
// change, so a row that is written again meanwhile is passed over, and nothing
// counts as applied before the follower has come to that write too.
func (s *State) catchUp(ctx context.Context) error {
	last, err := s.last(ctx)
	if err == nil {
		s.whole = math.MaxUint64
		err = s.broker.Scan(ctx, Range{Stream: s.bucket.stream, From: s.position + 1}, last, func(m Message) error {
			s.take(m)
			return nil
		})
	}
	if err == nil {
		s.position = max(s.position, last)
		last, err = s.last(ctx)
	}
	if err != nil {
		return fmt.Errorf("read the state: %w", err)
	}
	s.whole = last
	s.advance()
	return nil
}

func (s *State) last(ctx context.Context) (uint64, error) {
	stream, err := s.broker.streamFrom(ctx, s.bucket.stream, s.position)
	if err != nil {
		return 0, err
	}
	return stream.CachedInfo().State.LastSeq, nil
}

func (s *State) take(m Message) {
	if m.Sequence <= s.position {
		return
	}
	s.position = m.Sequence
	table, row, err := s.bucket.split(m.Subject)
	if apply := s.tables[table]; apply == nil {
		err = errors.New("unknown table")
	} else if err == nil {
		err = apply(row, m.Data, m.Sequence)
	}
	if err != nil {
		s.fail(fmt.Errorf("state row %s: %w", m.Subject, err))
	}
}

func (s *State) advance() {
	if s.position >= s.whole {
		s.applied.Store(s.position)
		s.advanced.Raise()
	}
}

// Applied returns the revision up to which changes are in memory, and a channel
// that is closed when that grows.
func (s *State) Applied() (uint64, <-chan struct{}) {
	advanced := s.advanced.Next()
	return s.applied.Load(), advanced
}

func (s *State) fail(err error) { s.broken.CompareAndSwap(nil, &err) }

// Broken returns why the state can no longer be followed, or nil.
func (s *State) Broken() error {
	if err := s.broken.Load(); err != nil {
		return *err
	}
	return nil
}

// Current returns nil if memory can be trusted to hold the latest state.
// Nothing may be delivered or read while it does not.
func (s *State) Current() error {
	if err := s.Broken(); err != nil || s.nodes == nil {
		return err
	}
	return s.nodes.Current()
}

// await returns once the change with this revision is in memory and its
// observers have run.
func (s *State) await(ctx context.Context, revision uint64) error {
	for {
		applied, advanced := s.Applied()
		if applied >= revision {
			return s.Broken()
		}
		select {
		case <-advanced:
		case <-time.After(overdue):
			select {
			case s.missed <- struct{}{}:
			default:
			}
		case <-s.stopped:
			return s.Broken()
		case <-ctx.Done():
			if s.nodes != nil {
				return ErrUnconfirmed
			}
			return fmt.Errorf("await a change of state: %w", ctx.Err())
		}
	}
}

// AwaitLatest returns once every change so far is in memory, answered or not.
func (s *State) AwaitLatest(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	stream, err := s.broker.Stream(ctx, s.bucket.stream)
	if err != nil {
		return err
	}
	return s.await(ctx, stream.CachedInfo().State.LastSeq)
}

// settle returns once a change is in force on every node.
func (s *State) settle(ctx context.Context, revision uint64) error {
	if err := s.await(ctx, revision); err != nil || s.nodes == nil {
		return err
	}
	return s.nodes.Spread(ctx, revision)
}

// Close stops following changes.
func (s *State) Close() {
	if s.stop != nil {
		s.stop()
		<-s.stopped
	}
}
