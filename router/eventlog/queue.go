package eventlog

import (
	"sync"

	"github.com/bdi-router/bdi-router/router/broker"
)

const (
	// MaxGroup and maxGroupBytes end a group; one append alone may be larger.
	MaxGroup      = 4096
	maxGroupBytes = 8 << 20
)

// queue holds the appends that wait for a partition's writer.
type queue struct {
	mu      sync.Mutex
	waiting []*appending
}

func (q *queue) add(a *appending) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting, a)
	return nil
}

// takeGroup takes the appends for the next commit from those that wait.
func (q *queue) takeGroup() []*appending {
	q.mu.Lock()
	defer q.mu.Unlock()
	var n, records, bytes int
	for _, a := range q.waiting {
		if n > 0 && (records+len(a.entries) > MaxGroup || bytes+a.bytes > maxGroupBytes) {
			break
		}
		n, records, bytes = n+1, records+len(a.entries), bytes+a.bytes
	}
	if n > 0 && records < broker.SmallestBatch && len(q.waiting[0].entries) == 1 {
		n = 1
	}
	group := q.waiting[:n:n]
	if q.waiting = q.waiting[n:]; len(q.waiting) == 0 {
		q.waiting = nil
	}
	return group
}
