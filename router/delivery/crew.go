package delivery

import (
	"sync"
	"time"
)

// A goroutine leaves the crew after crewShift, however busy it is. They get work
// in turn, so after a burst none would otherwise ever be idle.
const crewShift = time.Second

// crew runs the couriers' work. A goroutine that has finished waits a little
// for more, since a new one must first grow its stack to what a request needs.
type crew struct {
	tasks sync.WaitGroup
	next  chan func()
	off   <-chan struct{} // closed when no more is coming
}

// Go runs a task at once, on a waiting goroutine or a new one.
func (c *crew) Go(task func()) {
	c.tasks.Add(1)
	select {
	case c.next <- task:
	default:
		go c.serve(task)
	}
}

func (c *crew) serve(task func()) {
	shift := time.NewTimer(crewShift)
	defer shift.Stop()
	for {
		task()
		c.tasks.Done()
		select {
		case task = <-c.next:
		case <-c.off:
			return
		case <-shift.C:
			return
		}
	}
}

// Wait returns once every task has.
func (c *crew) Wait() { c.tasks.Wait() }
