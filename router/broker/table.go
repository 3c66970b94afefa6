package broker

import (
	"context"
	"errors"
	"iter"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/tidwall/btree"
)

// Table is a set of rows of one type, read from memory and changed by
// compare-and-set. Rows are shared: never change one in place. A row with a
// method Loaded is given its key before anything else sees it.
type Table[T any] struct {
	state     *State
	name      string
	observers []func(key string, before, after *T)
	turns     Turns

	mu   sync.RWMutex
	rows map[string]row[T]
	keys btree.Set[string]

	revision atomic.Uint64 // written with mu held
}

type row[T any] struct {
	value    *T
	revision uint64
}

// NewTable declares a table. Its name is part of the stored format.
func NewTable[T any](state *State, name string) *Table[T] {
	t := &Table[T]{state: state, name: name, rows: map[string]row[T]{}}
	state.tables[name] = t.apply
	return t
}

// Observe has observer called for each row that is loaded or changed; before
// or after is nil where there is no row. Call it before State.Load. Observers
// run one at a time, before the change is answered, and must not write.
func (t *Table[T]) Observe(observer func(key string, before, after *T)) {
	t.observers = append(t.observers, observer)
}

func (t *Table[T]) apply(key string, encoded []byte, revision uint64) error {
	var after *T
	if len(encoded) > 0 {
		after = new(T)
		if err := json.Unmarshal(encoded, after); err != nil {
			return err
		}
		if row, ok := any(after).(interface{ Loaded(key string) }); ok {
			row.Loaded(key)
		}
	}
	t.mu.Lock()
	t.revision.Store(revision)
	before := t.rows[key].value
	if after == nil {
		delete(t.rows, key)
		t.keys.Delete(key)
	} else {
		t.rows[key] = row[T]{after, revision}
		t.keys.Insert(key)
	}
	t.mu.Unlock()
	if before != nil || after != nil {
		for _, observer := range t.observers {
			observer(key, before, after)
		}
	}
	return nil
}

// Get returns a row, or nil.
func (t *Table[T]) Get(key string) *T { return t.row(key).value }

// Revision grows with every change. What is read after it is at least as new.
func (t *Table[T]) Revision() uint64 { return t.revision.Load() }

func (t *Table[T]) row(key string) row[T] {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.rows[key]
}

// From yields the rows whose key is first or later, in order of key. The table
// may change meanwhile.
func (t *Table[T]) From(first string) iter.Seq2[string, *T] {
	return func(yield func(string, *T) bool) {
		for from := first; ; {
			keys, values := t.chunk(from)
			if len(keys) == 0 {
				return
			}
			for i, key := range keys {
				if !yield(key, values[i]) {
					return
				}
			}
			from = keys[len(keys)-1] + "\x00"
		}
	}
}

func (t *Table[T]) chunk(from string) (keys []string, values []*T) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	t.keys.Ascend(from, func(key string) bool {
		keys, values = append(keys, key), append(values, t.rows[key].value)
		return len(keys) < 128
	})
	return keys, values
}

// Update replaces a row with what change makes of it, and returns the result
// once that is on disk and in force on every node. Change gets nil if there is no row, and
// may be called again. It returns a new row, nil to delete, or its argument to
// write nothing.
func (t *Table[T]) Update(ctx context.Context, key string, change func(*T) (*T, error)) (*T, error) {
	// A caller that hangs up must not leave a write half awaited.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), Timeout)
	defer cancel()
	defer t.turns.Take(key)()

	stored := rowKey(t.name, key)
	held := t.row(key)
	for {
		after, err := change(held.value)
		if err != nil {
			return after, err
		}
		if after == held.value {
			// An earlier call may have made this change, and not have seen it spread.
			return after, t.state.settle(ctx, held.revision)
		}
		if err := t.state.Current(); err != nil {
			return nil, err
		}
		revision, err := put(ctx, t.state.bucket, stored, after, guard{stored, held.revision})
		if err == nil {
			return after, t.state.settle(ctx, revision)
		}
		if !errors.Is(err, errStale) {
			return nil, err
		}
		// Another node wrote the row, or the mark of its deletion is still there.
		if revision, err = t.state.bucket.revision(ctx, stored); err != nil {
			return nil, err
		}
		if err := t.state.await(ctx, revision); err != nil {
			return nil, err
		}
		if held = t.row(key); held.value == nil {
			held.revision = revision
		}
	}
}

// maxRowsInCommit keeps one commit from holding up other changes for long.
const maxRowsInCommit = 1000

// UpdateAll is Update for each of some distinct keys, in order, with few syncs.
// It is not atomic: after an error, some of the rows may have changed.
func (t *Table[T]) UpdateAll(ctx context.Context, keys []string, change func(key string, old *T) (*T, error)) error {
	for part := range slices.Chunk(keys, maxRowsInCommit) {
		if len(part) >= SmallestBatch {
			if err := t.updateTogether(ctx, part, change); err == nil {
				continue
			} else if !errors.Is(err, errStale) {
				return err
			}
		}
		for _, key := range part {
			if _, err := t.Update(ctx, key, func(old *T) (*T, error) { return change(key, old) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// updateTogether takes no turns: if any row changes meanwhile, it writes none.
func (t *Table[T]) updateTogether(ctx context.Context, keys []string, change func(string, *T) (*T, error)) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), Timeout)
	defer cancel()
	var writes []write
	for _, key := range keys {
		held, stored := t.row(key), rowKey(t.name, key)
		after, err := change(key, held.value)
		if err != nil {
			return err
		}
		if after == held.value {
			continue
		}
		w, err := newWrite(stored, after, guard{stored, held.revision})
		if err != nil {
			return err
		}
		writes = append(writes, w)
	}
	if err := t.state.Current(); err != nil || len(writes) == 0 {
		return err
	}
	revision, err := t.state.bucket.commit(ctx, writes...)
	if err != nil {
		return err
	}
	return t.state.settle(ctx, revision)
}

// Put writes a row whatever it was, and returns once this node has the change
// and every one before it. It is how a node becomes current.
func (t *Table[T]) Put(ctx context.Context, key string, value *T) error {
	revision, err := put(ctx, t.state.bucket, rowKey(t.name, key), value, guard{})
	if err != nil {
		return err
	}
	return t.state.await(ctx, revision)
}

// Delete removes a row if it is there.
func (t *Table[T]) Delete(ctx context.Context, key string) error {
	_, err := t.Update(ctx, key, func(*T) (*T, error) { return nil, nil })
	return err
}
