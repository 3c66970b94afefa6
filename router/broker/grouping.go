package broker

import (
	"maps"
	"slices"
	"sync"
)

// Grouping sorts a table's rows into named groups, and keeps them current.
type Grouping[T any] struct {
	table *Table[T]

	mu     sync.RWMutex
	groups map[string]members
}

// members are the keys of a group. Many groups only ever have one, and need no map.
type members struct {
	only string
	many map[string]struct{}
}

func (m members) keys() []string {
	if m.many == nil {
		return []string{m.only}
	}
	return slices.Collect(maps.Keys(m.many))
}

// GroupBy groups rows by the name that group gives them; "" is no group.
// Call it before State.Load.
func GroupBy[T any](table *Table[T], group func(*T) string) *Grouping[T] {
	g := &Grouping[T]{table: table, groups: map[string]members{}}
	name := func(value *T) string {
		if value == nil {
			return ""
		}
		return group(value)
	}
	table.Observe(func(key string, before, after *T) {
		if from, to := name(before), name(after); from != to {
			g.move(key, from, to)
		}
	})
	return g
}

func (g *Grouping[T]) move(key, from, to string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if delete(g.groups[from].many, key); len(g.groups[from].many) == 0 {
		delete(g.groups, from)
	}
	if to == "" {
		return
	}
	switch m, ok := g.groups[to]; {
	case !ok:
		g.groups[to] = members{only: key}
	case m.many == nil:
		g.groups[to] = members{many: map[string]struct{}{m.only: {}, key: {}}}
	default:
		m.many[key] = struct{}{}
	}
}

// Count is the number of rows in a group.
func (g *Grouping[T]) Count(group string) int {
	g.mu.RLock()
	defer g.mu.RUnlock()
	if m, ok := g.groups[group]; ok {
		return max(1, len(m.many))
	}
	return 0
}

// Rows returns a group's rows in order of key.
func (g *Grouping[T]) Rows(group string) []*T {
	g.mu.RLock()
	var keys []string
	if m, ok := g.groups[group]; ok {
		keys = m.keys()
	}
	g.mu.RUnlock()
	slices.Sort(keys)
	rows := make([]*T, 0, len(keys))
	for _, key := range keys {
		if value := g.table.Get(key); value != nil {
			rows = append(rows, value)
		}
	}
	return rows
}
