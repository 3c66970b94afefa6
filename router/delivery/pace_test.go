package delivery

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/router/delivery/sink"
	"github.com/bdi-router/bdi-router/subscriptions"
)

func TestWaitsDoubleWithJitterUpToALimit(t *testing.T) {
	t.Parallel()
	c := &courier{Dispatcher: &Dispatcher{config: Config{FirstRetry: time.Second}}}
	for _, step := range []struct {
		n      int
		result sink.Result
		want   time.Duration
	}{
		{1, sink.Failed, time.Second}, {2, sink.Rejected, 2 * time.Second}, {7, sink.Unreachable, 64 * time.Second},
		{12, sink.Failed, 2048 * time.Second}, {13, sink.Failed, time.Hour}, {5000, sink.Failed, time.Hour}, {12, sink.Unreachable, 10 * time.Minute},
	} {
		waits := make([]time.Duration, 500)
		for i := range waits {
			waits[i] = c.backoff(step.n, step.result)
		}
		if least, most := slices.Min(waits), slices.Max(waits); least < step.want*3/4 || most > step.want*5/4 || most-least < step.want/4 {
			t.Errorf("after failure %d the wait is %s to %s, want about %s", step.n, least, most, step.want)
		}
	}
}

// failUntil moves the clock from retry to retry, until one attempt is the n-th.
func (f *fixture) failUntil(from, n int) {
	f.t.Helper()
	for f.failed(from); from < n; f.failed(from) {
		f.clock.Move(f.config.FirstRetry << (from - 1) * 5 / 4)
		from++
	}
}

func TestAConsumerIsToldOfASinkThatFailsWithoutOpeningTheBreaker(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.put("sub")
	f.always(broken)
	ids := f.publish("box")
	f.failUntil(1, 5)
	f.mustHaveTold()
	f.failUntil(5, 6)
	f.mustHaveTold(subscriptions.Failing)

	f.crash()
	f.always(delivered)
	f.clock.Move(2 * time.Hour)
	f.mustGet("sub", ids...)
	f.mustHaveTold(subscriptions.Failing, subscriptions.Recovered)
}

func TestTheLastWordOnASinkThatFlapsIsTrue(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.config.FirstRetry = time.Second
	f.put("sub")
	outage := func() {
		f.always(down)
		f.publish("a", "b", "c", "d", "e")
		f.eventually("the breaker", func() bool { return f.status().BreakerOpen })
	}
	outage()
	f.always(delivered)
	f.clock.Move(time.Minute)
	f.eventually("the recovery", func() bool { return f.settled("sub") })
	outage()
	f.mustHaveTold(subscriptions.Failing, subscriptions.Recovered)

	f.clock.Move(reportEvery)
	moved := f.clock.Now().Add(-time.Minute)
	f.eventually("a probe", func() bool { return f.status().Failures[0].At.After(moved) })
	f.mustHaveTold(subscriptions.Failing, subscriptions.Recovered, subscriptions.Failing)
}

func TestAnOldAddressDoesNotSuspendTheNewOne(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.put("sub")
	arrived, moved := make(chan struct{}), make(chan struct{})
	f.script(func(sub *subscriptions.Subscription, _ string) sink.Outcome {
		if sub.Sink.URL == "new" {
			return delivered
		}
		close(arrived)
		<-moved
		return sink.Outcome{Result: sink.Gone}
	})
	ids := f.publish("box")
	<-arrived
	f.put("sub", func(s *subscriptions.Subscription) { s.Sink.URL = "new" })
	close(moved)
	f.failed(1)
	f.mustHaveTold()
	f.clock.Move(time.Hour)
	f.mustGet("sub", ids...)
}

func TestACrowdedSinkGoesOnWithoutWaitingOrFailing(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.put("sub")
	var busy atomic.Int32
	f.script(func(*subscriptions.Subscription, string) sink.Outcome {
		if !busy.CompareAndSwap(0, 1) {
			return sink.Outcome{Result: sink.Crowded}
		}
		defer busy.Store(0)
		time.Sleep(time.Millisecond)
		return delivered
	})
	f.publish(slices.Repeat([]string{"a", "b", "c", "d", "e"}, 20)...)
	f.eventually("the backlog to go", func() bool { return f.settled("sub") })
	if len(f.got("sub")) != 100 || f.attempts > 300 || len(f.status().Failures) > 0 {
		t.Errorf("%d attempts delivered %d, with %+v", f.attempts, len(f.got("sub")), f.status())
	}
}

func TestResumingEndsTheWaitForARetry(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.config.FirstRetry = time.Hour
	f.put("sub")
	f.always(broken)
	ids := f.publish("box", "box")
	f.failed(1)
	f.always(delivered)
	f.put("sub", pause)
	f.put("sub", resume)
	f.mustGet("sub", ids...)
}

func TestAReadThatMustWaitIsNotForgottenAtAnEarlierAlarm(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.put("sub", pause)
	ids := f.publish("box")
	c := f.courier("sub")
	c.mu.Lock()
	c.readAt = f.clock.Now().Add(time.Hour) // as a failed read leaves it
	c.mu.Unlock()
	f.put("sub", resume)
	f.clock.Move(time.Hour)
	f.mustGet("sub", ids...)
}

func TestAtTheLimitOfParkedNotificationsTheRestStaysInTheLog(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.config.FirstRetry = time.Hour
	f.put("sub")
	f.always(broken)
	ids := f.publish(slices.Repeat([]string{"box"}, maxHeld+2000)...)
	c := f.courier("sub")
	f.eventually("the courier to fill up", func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return !c.filling && c.busy == 0 && c.held > maxLoose
	})
	if c.held > maxHeld || c.loose > 0 {
		t.Errorf("it holds %d, and %d of them whole", c.held, c.loose)
	}
	f.mustSave(nil)
	f.crash()
	f.always(delivered)
	f.clock.Move(2 * time.Hour)
	f.mustGet("sub", ids...)
}

func TestOneBadNotificationDoesNotSinkItsBatchAgain(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.put("sub", pause, func(s *subscriptions.Subscription) { s.Sink.Batch = 100 })
	subjects := []string{"bad"}
	for i := range 9 {
		subjects = append(subjects, fmt.Sprint("box", i))
	}
	f.publish(subjects...)
	f.script(func(_ *subscriptions.Subscription, id string) sink.Outcome {
		if strings.HasPrefix(id, "bad") {
			return sink.Outcome{Result: sink.Rejected}
		}
		return delivered
	})
	f.put("sub", resume)
	f.failed(1)
	f.clock.Move(72 * time.Hour)
	f.eventually("the retries", func() bool { return f.settled("sub") })
	dead := must(f.service().DeadLetters(t.Context(), consumer, "sub", wire.Paging{})).Items
	if len(f.got("sub")) != 9 || f.attempts != 11 || len(dead) != 1 || !strings.HasPrefix(dead[0].ID, "bad") {
		t.Errorf("%d attempts delivered %d, and left %+v", f.attempts, len(f.got("sub")), dead)
	}
}
