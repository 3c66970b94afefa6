package subscriptions

import (
	"cmp"
	"slices"
	"sync"

	"github.com/bdi-router/bdi-router/api/wire"
)

const (
	// MaxScope is the number of identifiers that one grant can hold.
	MaxScope = 100_000

	maxWindows    = 100 // of one identifier
	maxIdentifier = 200 // bytes

	// maxScopeBytes keeps the whole scope small enough for one row. Without it,
	// the change that has to write that row would fail, be it a removal.
	maxScopeBytes = MaxScope * (maxIdentifier + windowOverhead)

	// ScopeSlots is the number of rows in which a scope is stored. Changes take
	// them in turn, and the first holds the whole scope, so that a change costs
	// little and old ones need no deleting.
	ScopeSlots = 64
)

// ScopeChange is the stored form of one change to a scope.
type ScopeChange struct {
	Subscription string `json:"subscription"`
	Version      uint64 `json:"version"`

	// Whole says that Windows is the whole scope. Otherwise it replaces the
	// windows of the identifiers in it. Those of one identifier are adjacent.
	Whole   bool     `json:"whole,omitzero"`
	Windows []Window `json:"windows,omitzero"`
	Remove  []string `json:"remove,omitzero"` // keys
}

// Slot is the row that the change is stored in.
func (c *ScopeChange) Slot() int { return int((c.Version - 1) % ScopeSlots) }

// Scope is the set of identifiers that a grant covers. The zero value is empty.
type Scope struct {
	mu      sync.RWMutex
	version uint64
	bytes   int // that the windows take in a row, at most
	windows windowsByKey
}

// Version counts the changes so far.
func (s *Scope) Version() uint64 {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.version
}

// Len is the number of identifiers.
func (s *Scope) Len() int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.windows.count
}

// Keys returns the key of each identifier.
func (s *Scope) Keys() []string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.windows.without(&windowsByKey{})
}

// Identifiers returns an identifier's windows, less those that lie within another.
func (s *Scope) Identifiers(key string) []wire.Identifier {
	s.mu.RLock()
	defer s.mu.RUnlock()
	var widest []Window
	for _, w := range slices.Backward(s.windows.get(key)) {
		w.After = 0
		widest = appendNew(widest, w)
	}
	list := make([]wire.Identifier, len(widest))
	for i, w := range widest {
		list[len(list)-1-i] = wire.Identifier{ID: w.ID, From: w.From.time(), Until: w.Until.time()}
	}
	return list
}

// Apply makes a change, and returns the keys that came and went.
func (s *Scope) Apply(c *ScopeChange) (added, removed []string) {
	changed := sortByKey(c.Windows)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.version, added = c.Version, changed.without(&s.windows)
	if c.Whole {
		removed = s.windows.without(&changed)
		s.windows, s.bytes = changed, storedBytes(c.Windows)
		return added, removed
	}
	for _, key := range c.Remove {
		s.set(key, nil)
	}
	for key, windows := range changed.all() {
		s.set(key, windows)
	}
	return added, c.Remove
}

func (s *Scope) set(key string, windows []Window) {
	s.bytes += storedBytes(windows) - storedBytes(s.windows.get(key))
	s.windows.set(key, windows)
}

// shown tells for each of an entry's identifiers whether the scope covers it,
// and counts those that it does.
func (s *Scope) shown(e *Entry) (shown []bool, count int) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for i, key := range e.Keys {
		if slices.ContainsFunc(s.windows.get(key), func(w Window) bool { return w.covers(e) }) {
			if shown == nil {
				shown = make([]bool, len(e.Keys))
			}
			shown[i] = true
			count++
		}
	}
	return shown, count
}

// Versions is a run of changes to a scope: those after Since, up to Until.
type Versions struct {
	Since uint64 `json:"since"`
	Until uint64 `json:"until"`
}

// Opened returns the keys that gained a window in a run of changes, and the
// position after which those windows cover anything.
func (s *Scope) Opened(v Versions) (keys []string, after uint64) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	var earliest *Window
	for key, windows := range s.windows.all() {
		for i, w := range windows {
			if v.Since < w.Version && w.Version <= v.Until {
				if keys = append(keys, key); earliest == nil || w.After < earliest.After {
					earliest = &windows[i]
				}
			}
		}
	}
	return keys, cmp.Or(earliest, &Window{}).After
}

// Missed reports whether a run of changes is what first showed one of an
// entry's identifiers.
func (s *Scope) Missed(e *Entry, v Versions) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.ContainsFunc(e.Keys, func(key string) bool {
		first := v.Until + 1
		for _, w := range s.windows.get(key) {
			if w.covers(e) {
				first = min(first, w.Version)
			}
		}
		return v.Since < first && first <= v.Until
	})
}
