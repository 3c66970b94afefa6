package delivery

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/bdi-router/bdi-router/subscriptions"
)

// holding waits until a courier has taken in all that it will, and returns its
// items and how many of them are in memory.
func (f *fixture) holding(id string) (held, loose int) {
	c := f.courier(id)
	f.eventually("the courier to rest", func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		held, loose = c.held, c.loose
		return !c.filling && c.busy == 0 && !c.awaitsTurn
	})
	return held, loose
}

func manySubjects(n int) (subjects []string) {
	for i := range n {
		subjects = append(subjects, fmt.Sprint("box", i))
	}
	return subjects
}

func TestASinkThatIsDownKeepsLittleInMemoryAndMissesNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.put("sub")
	ids := f.publish("box")
	f.mustGet("sub", ids...)
	f.always(down)
	ids = append(ids, f.publish(manySubjects(2000)...)...)
	if held, loose := f.holding("sub"); held == 0 || held > maxLoose+onTrial || loose > onTrial {
		t.Errorf("it holds %d, and %d of them in memory", held, loose)
	}
	f.always(delivered)
	f.clock.Move(time.Hour)
	f.eventually("the backlog to go", func() bool { return f.settled("sub") })
	if got := f.got("sub"); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(ids))) {
		t.Errorf("it got %d of %d", len(got), len(ids))
	}
}

func TestAConsumersFailingSinksShareOneBound(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.always(broken)
	subs := manySubjects(20)
	for _, id := range subs {
		f.put(id)
	}
	f.put("other", func(s *subscriptions.Subscription) { s.Consumer = "other" })
	f.publish(slices.Repeat([]string{"bad"}, 4000)...)
	total := 0
	for _, id := range subs {
		held, _ := f.holding(id)
		total += held
	}
	if others, _ := f.holding("other"); total < maxShared || total > maxShared+20*onTrial || others != 4000 {
		t.Errorf("one consumer's couriers hold %d, and the other's %d", total, others)
	}
	share := f.courier(subs[0]).share
	for _, id := range subs {
		f.courier(id).dismiss()
	}
	if left := share.held.Load(); left != 0 {
		t.Errorf("%d still count after the subscriptions have ended", left)
	}
}

func TestAConsumersDeadSinksTakeTurnsAndAllRecover(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.always(down)
	subs := manySubjects(10 * maxTurns)
	for _, id := range subs {
		f.put(id)
	}
	began := time.Now()
	ids := f.publish("box")
	f.eventually("an attempt on each", func() bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		if allowed := maxTurns * int(1+time.Since(began)/turnTime); f.attempts > allowed {
			t.Fatalf("%d attempts in %d turns", f.attempts, allowed)
		}
		return f.attempts == len(subs)
	})
	for _, id := range subs {
		f.holding(id)
	}
	f.always(delivered)
	f.clock.Move(time.Hour)
	for _, id := range subs {
		f.mustGet(id, ids...)
	}
	f.eventually("every turn to end", func() bool { return f.courier(subs[0]).share.turns.TryAcquire(maxTurns) })
}
