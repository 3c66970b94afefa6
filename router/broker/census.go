package broker

import "sync"

// Census counts a table's rows by group, in less memory than a Grouping takes.
type Census struct {
	mu     sync.RWMutex
	counts map[string]int
}

// CountBy counts rows by the name that group gives them. Call it before State.Load.
func CountBy[T any](table *Table[T], group func(*T) string) *Census {
	c := &Census{counts: map[string]int{}}
	add := func(row *T, n int) {
		if row == nil {
			return
		}
		name := group(row)
		if c.counts[name] += n; c.counts[name] == 0 {
			delete(c.counts, name)
		}
	}
	table.Observe(func(_ string, before, after *T) {
		c.mu.Lock()
		defer c.mu.Unlock()
		add(before, -1)
		add(after, 1)
	})
	return c
}

// Count is the number of rows in a group.
func (c *Census) Count(group string) int {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.counts[group]
}
