package eventlog

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server/avl"

	"github.com/bdi-router/bdi-router/router/broker"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// erasure is the stored record of entries that were erased on purpose. Without
// it, the holes that they leave could not be told from damage.
type erasure struct {
	Partition int       `json:"partition"`
	At        time.Time `json:"at"`
	traces
}

// cut is the stored record of the latest time before which the log was cut.
type cut struct {
	Before time.Time `json:"before"`
}

const lastCut = "last"

// CutBefore is the time before which Cut has removed everything; zero if it never ran.
func (l *Log) CutBefore() time.Time {
	if last := l.cuts.Get(lastCut); last != nil {
		return last.Before
	}
	return time.Time{}
}

// holes is the set of a partition's erased sequences.
type holes struct {
	mu  sync.RWMutex
	set avl.SequenceSet
	new []traces // that the index has yet to forget
}

// Declare adds the log's tables to the state. Call it before that is loaded.
func (l *Log) Declare(state *broker.State) {
	l.cuts = broker.NewTable[cut](state, "cut")
	l.erasures = broker.NewTable[erasure](state, "erasure")
	l.erasures.Observe(func(_ string, before, after *erasure) {
		if before != nil {
			l.Partitions[before.Partition].holes.change(before, func(set *avl.SequenceSet, seq uint64) { set.Delete(seq) })
		}
		if after != nil {
			l.Partitions[after.Partition].holes.add(after)
		}
	})
}

func (h *holes) add(e *erasure) {
	h.change(e, (*avl.SequenceSet).Insert)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.new = append(h.new, e.traces)
}

// takeNew returns, once, each erasure that lies before a position.
func (h *holes) takeNew(position uint64) (taken []traces) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.new = slices.DeleteFunc(h.new, func(t traces) bool {
		if t.last() <= position {
			taken = append(taken, t)
		}
		return t.last() <= position
	})
	return taken
}

func (h *holes) change(e *erasure, apply func(*avl.SequenceSet, uint64)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, run := range e.Runs {
		for seq := run[0]; seq <= run[1]; seq++ {
			apply(&h.set, seq)
		}
	}
}

// cover reports whether all between two positions was erased.
func (h *holes) cover(after, until uint64) bool {
	if after >= until {
		return true
	}
	h.mu.RLock()
	defer h.mu.RUnlock()
	for seq := after + 1; seq <= until; seq++ {
		if !h.set.Exists(seq) {
			return false
		}
	}
	return true
}

// explain reports whether all that entries lack, between two positions, was erased.
func (h *holes) explain(entries []*subscriptions.Entry, after, until uint64) bool {
	for _, e := range entries {
		if !h.cover(after, e.Seq-1) {
			return false
		}
		after = e.Seq
	}
	return h.cover(after, until)
}

// Erased reports whether the entry with a sequence was purged by its owner.
func (p *Partition) Erased(seq uint64) bool { return p.holes.cover(seq-1, seq) }

// noteErasure stores that entries are about to be erased.
func (p *Partition) noteErasure(ctx context.Context, entries []*subscriptions.Entry) error {
	noted := &erasure{Partition: p.Number, At: p.log.config.Now(), traces: tracesOf(entries)}
	_, err := p.log.erasures.Update(ctx, rand.Text(), func(*erasure) (*erasure, error) { return noted, nil })
	return err
}

// ForgetErasures drops the records of holes that retention would have made by now.
func (l *Log) ForgetErasures(ctx context.Context) error {
	for key, e := range l.erasures.From("") {
		p := l.Partitions[e.Partition]
		if e.last() <= p.Start() && l.config.Now().Sub(e.At) > p.retention {
			if err := l.erasures.Delete(ctx, key); err != nil {
				return err
			}
		}
	}
	return nil
}
