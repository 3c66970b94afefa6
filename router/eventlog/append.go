package eventlog

import (
	"context"
	"errors"
	"runtime"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/router/await"
	"github.com/bdi-router/bdi-router/router/broker"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// maxTries is for one group. Each try stores only what the ones before did not.
const maxTries = 5

// appending is one call of Append.
type appending struct {
	entries   []*subscriptions.Entry
	frames    [][]byte
	duplicate []bool
	bytes     int
	routers   bool
	done      chan error
}

func newAppending(entries []*subscriptions.Entry, routers bool) *appending {
	return &appending{
		entries: entries, frames: make([][]byte, len(entries)), duplicate: make([]bool, len(entries)),
		routers: routers, done: make(chan error, 1),
	}
}

var errStopping = problem.Unavailable.New("the router is stopping; nothing was stored").After(time.Second)

type queuedKey struct{}

// WhenQueued returns a context in which Append calls queued as soon as its
// place in the order is fixed. That lets a caller start the next append before
// this one is on disk.
func WhenQueued(ctx context.Context, queued func()) context.Context {
	return context.WithValue(ctx, queuedKey{}, queued)
}

// Append stores the records of one publisher, and reports which of them were
// there already. The router's own records have room beyond the budget.
func (p *Partition) Append(ctx context.Context, entries []*subscriptions.Entry, routers bool) (duplicate []bool, err error) {
	a := newAppending(entries, routers)
	for i, e := range entries {
		if a.frames[i], err = newFrame(&e.Record); err != nil {
			return nil, err
		}
		if e.Size = storedSize(a.frames[i]); e.Size > broker.MaxStored {
			return nil, problem.TooLarge.New("event %d would be stored as %s; the limit is %s", i+1,
				humanize.IBytes(uint64(e.Size)), humanize.IBytes(broker.MaxStored))
		}
		e.FindKeys()
		if a.bytes += e.Size; i%lightRecords == lightRecords-1 {
			runtime.Gosched() // a document must not hold light appends up
		}
	}
	p.enqueue(a)
	if queued, ok := ctx.Value(queuedKey{}).(func()); ok {
		queued()
	}
	select {
	case err = <-a.done:
	case <-p.stopped:
		select {
		case err = <-a.done:
		default:
			err = errStopping
		}
	}
	return a.duplicate, err
}

// enqueue hands appends to the writer, and answers those that it has no room for.
func (p *Partition) enqueue(appends ...*appending) {
	for _, a := range appends {
		if err := p.queue.add(a); err != nil {
			a.done <- err
		}
	}
	select {
	case p.arrived <- struct{}{}:
	default:
	}
}

// write has groups of appends committed until ctx ends.
func (p *Partition) write(ctx context.Context) {
	defer close(p.stopped)
	finishing := context.WithoutCancel(ctx)
	for ctx.Err() == nil {
		switch group := p.queue.takeGroup(); {
		case len(group) == 0:
			select {
			case <-p.arrived:
			case <-ctx.Done():
			}
		case p.Duty.Elsewhere() && p.passOn(context.WithValue(finishing, passingOnKey{}, true), group):
		default:
			p.store(finishing, group)
		}
	}
}

// store commits a group and answers each of its appends.
func (p *Partition) store(ctx context.Context, group []*appending) {
	ctx, cancel := p.log.config.Node.WhileCurrent(ctx)
	defer cancel()
	p.writing.Lock()
	defer p.writing.Unlock()
	p.forgetErased()
	refusals := make([]error, len(group))
	err := context.Cause(ctx)
	for tries := 0; tries < maxTries && ctx.Err() == nil; tries++ {
		if err = p.try(ctx, group, refusals); !broker.IsStale(err) && !errors.Is(err, broker.ErrUnconfirmed) {
			break
		}
		// The stream may have entries that the index lacks, and they may be these.
		last, failure := p.look(ctx)
		if failure == nil && last == p.End() { // another commit is still on its way
			failure = await.Pause(ctx, time.Duration(tries)*newsLag)
		}
		err = errors.Join(err, failure, p.catchUp(ctx, last))
	}
	if err != nil {
		p.log.config.Log.Error("a commit failed", "partition", p.Number, "error", err)
		err = problem.Unavailable.New("the store did not confirm the write; publish again, as a repeat is recognised").After(time.Second)
	}
	if err == nil && p.Duty.Elsewhere() { // it was taken meanwhile, and its holder says what the latest is
		_, _ = p.askEnd(ctx, p.End()) // one that does not answer looks at the stream when it begins again
	}
	for i, a := range group {
		if refusals[i] != nil {
			a.done <- refusals[i]
		} else {
			a.done <- err
		}
	}
}

// try commits what is new in a group. An append that does not fit the budget
// is refused alone.
func (p *Partition) try(ctx context.Context, group []*appending, refusals []error) error {
	var (
		entries []*subscriptions.Entry
		frames  [][]byte
		planned = usage{}
		seen    = map[uint64]bool{}
		end     = p.End()
		now     = p.index.notBefore(p.log.config.Now())
	)
	for i, a := range group {
		before, bytes := len(entries), int64(0)
		for j, e := range a.entries {
			id := hashID(e)
			if a.duplicate[j] = seen[id] || p.index.holds(id, now); !a.duplicate[j] {
				seen[id], bytes = true, bytes+int64(e.Size)
				entries, frames = append(entries, e), append(frames, a.frames[j])
			}
		}
		if refusals[i] = nil; bytes == 0 {
			continue
		}
		if refusals[i] = p.budget.reserve(planned, a.entries[0].Publisher, bytes, a.routers); refusals[i] != nil {
			for _, e := range entries[before:] {
				delete(seen, hashID(e))
			}
			entries, frames = entries[:before], frames[:before]
		}
	}
	if len(entries) == 0 {
		return nil
	}
	for i, e := range entries {
		e.Seq, e.Stored = end+uint64(i)+1, now
		e.Cursor = p.Cursor(e.Seq, nil)
		stamp(frames[i], e)
	}
	began := time.Now()
	err := p.keep(ctx, end, frames)
	if tell := p.log.config.Committed; tell != nil {
		tell(p.Number, len(frames), time.Since(began), err)
	}
	if err != nil {
		return err
	}
	p.tell(frames)
	p.admit(entries, end+uint64(len(entries)))
	return nil
}
