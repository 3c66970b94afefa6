// Package await has the two ways in which the router's goroutines wait: for a
// while, and for news.
package await

import (
	"context"
	"sync"
	"time"
)

// Pause waits for a while, or until ctx ends, and then returns the cause of that.
func Pause(ctx context.Context, wait time.Duration) error {
	select {
	case <-time.After(wait):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Signal wakes all who wait for it. Take Next before looking at what it tells
// of, and no change is missed. The zero value is ready.
type Signal struct {
	mu   sync.Mutex
	next chan struct{}
}

// Next returns a channel that the next Raise closes.
func (s *Signal) Next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = make(chan struct{})
	}
	return s.next
}

// Raise wakes those who have called Next since the last Raise.
func (s *Signal) Raise() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next != nil {
		close(s.next)
		s.next = nil
	}
}
