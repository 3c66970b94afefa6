package delivery

import "time"

// An attempt on a sink that has yet to take anything, or has failed since, needs
// one of its consumer's turns. A turn ends when the attempt succeeds, or else
// after turnTime. So a party's dead sinks get 500 attempts a second in all, and
// cannot fill the cores with new connections.
const (
	maxTurns = 16
	turnTime = 32 * time.Millisecond // on the system's clock, as the cores are real
)

// turn is a courier's claim on one. Couriers get theirs in order of asking.
type turn struct {
	awaitsTurn bool
	turnEnds   *time.Timer // of one that no attempt has yet
}

// takeTurn reports whether an attempt may start. If not, the courier advances when it may.
func (c *courier) takeTurn() bool {
	switch {
	case c.strikes == 0 && !c.lastSuccess.IsZero(), c.turnEnds != nil:
		return true
	case c.awaitsTurn:
		return false
	case c.share.turns.TryAcquire(1):
		c.turnEnds = time.AfterFunc(turnTime, c.share.endTurn)
		return true
	}
	c.awaitsTurn = true
	c.goroutines.Go(c.awaitTurn)
	return false
}

func (c *courier) awaitTurn() {
	if c.share.turns.Acquire(c.reads, 1) != nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.awaitsTurn, c.turnEnds = false, time.AfterFunc(turnTime, c.share.endTurn)
	if c.advance(); c.share.endEarly(c.turnEnds) { // it has no use for it any more
		c.turnEnds = nil
	}
}

func (s *share) endTurn() { s.turns.Release(1) }

// endEarly ends the turn that a timer would, and reports whether there still was one.
func (s *share) endEarly(ends *time.Timer) bool {
	if ends == nil || !ends.Stop() {
		return false
	}
	s.endTurn()
	return true
}
