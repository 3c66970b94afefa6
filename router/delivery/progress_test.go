package delivery

import (
	"errors"
	"fmt"
	"runtime"
	"testing"
	"time"
	"weak"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/router/broker"
	"github.com/bdi-router/bdi-router/subscriptions"
)

func TestANotificationStaysPendingWhenItsFailureCannotBeSaved(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.put("sub")
	f.mustSave(nil)
	f.always(down)
	ids := f.publish("box")
	f.failed(1)

	f.rowFault.Store(refuses)
	f.mustSave(errStore)
	f.mustSave(errStore)
	f.halt()
	f.always(delivered)
	f.takeOver(f.config, f.tail)
	f.mustGet("sub", ids...)
}

func TestANotificationStaysPendingWhenItsDeadLetterCannotBeSaved(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.put("sub")
	f.always(down)
	ids := f.publish("box")
	f.failed(1)
	f.mustSave(nil)

	f.rowFault.Store(refuses)
	f.clock.Move(72 * time.Hour)
	f.failed(2)
	f.mustSave(errStore)
	f.put("sub", pause)
	f.crash()
	if s := f.status(); s.Lag != 1 || s.Retrying != 1 || s.DeadLetters != 0 {
		t.Fatalf("after the crash: %+v", s)
	}

	// A write that fails is made again without a crash too.
	f.put("sub", resume)
	f.failed(2)
	f.mustSave(errStore)
	f.rowFault.Store(works)
	f.mustSave(nil)
	f.crash()
	if s := f.status(); s.Lag != 0 || s.DeadLetters != 1 {
		t.Fatalf("after the write: %+v", s)
	}
	f.always(delivered)
	must(f.service().Redrive(t.Context(), consumer, "sub", wire.Redrive{}))
	f.mustGet("sub", ids...)
}

func TestACheckpointWhoseAnswerWasLostDoesNotSpeakForLaterRows(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	ids := f.publish("box")
	f.put("first")
	f.checkpointFault.Store(losesAnswer)
	f.mustSave(errStore)

	f.put("late", pause)
	f.checkpointFault.Store(refuses)
	f.mustSave(errStore)
	f.crash()
	f.put("late", resume)
	f.mustGet("late", ids...)
}

func TestARowFromAFailedSaveDoesNotOutrankLaterCheckpoints(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.checkpointFault.Store(refuses)
	for i := range 3 {
		f.put(fmt.Sprint("sub", i))
		f.mustSave(errStore)
	}
	f.crash()
	f.checkpointFault.Store(works)
	c := f.courier("sub2")
	c.mu.Lock()
	c.savedSuccess = f.clock.Now() // or the first success would write the row anew
	c.mu.Unlock()
	ids := f.publish("box")
	f.mustGet("sub2", ids...)
	f.mustSave(nil)
	f.crash()
	f.mustGet("sub2", ids...)
}

func TestACursorPastTheEndOfADamagedLogSkipsNothingNew(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.put("sub")
	f.mustSave(nil)
	f.halt()
	row := must(f.store.rows.Load(t.Context()))["sub"]
	row.Save, row.Cursor = row.Save+1, 5
	if err := f.store.rows.Save(t.Context(), "sub", row); err != nil {
		t.Fatal(err)
	}
	f.takeOver(f.config, f.tail)
	f.mustGet("sub", f.publish("box")...)
}

func TestAnIdleSubscriptionCausesNoWriteAndAnEndedOneLeavesNoRow(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.put("sub")
	f.mustGet("sub", f.publish("box")...)
	f.mustSave(nil)
	f.crash()
	f.rowFault.Store(refuses)
	f.checkpointFault.Store(refuses)
	if f.mustSave(nil); len(f.active) > 0 || len(f.saved.Cursors) > 0 {
		t.Errorf("%d couriers are active, with cursors %v", len(f.active), f.saved.Cursors)
	}

	f.rowFault.Store(works)
	f.put("sub", func(s *subscriptions.Subscription) { s.End(wire.Revoked, "", f.clock.Now()) })
	if f.mustSave(nil); len(must(f.store.rows.Load(t.Context()))) > 0 {
		t.Error("the row is still there")
	}
}

func TestNothingKeepsAnEndedCourierInMemory(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.put("sub")
	f.always(down)
	f.publish("a", "b", "c", "d", "e", "f")
	f.eventually("the breaker", func() bool { return f.status().BreakerOpen })
	ended := weak.Make(f.courier("sub"))
	f.put("sub", func(s *subscriptions.Subscription) { s.End(wire.Revoked, "", f.clock.Now()) })
	f.eventually("the courier to be collected", func() bool {
		f.mustSave(nil)
		runtime.GC()
		return ended.Value() == nil
	})
}

func TestADispatcherStopsWhenItsLeaseIsTaken(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.put("sub")
	must(f.leases.Take(t.Context(), "delivery"))
	if err := f.Run(t.Context()); !errors.Is(err, broker.ErrLeaseLost) {
		t.Fatalf("Run gave %v", err)
	}
	f.publish("box")
	if f.goroutines.Wait(); len(f.got("sub")) > 0 {
		t.Error("it still delivers")
	}
}

func TestACountThatRunsOutOfTimeSaysSo(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.put("sub", pause)
	f.publish("box", "crate", "drum")
	within := func(patience time.Duration) *wire.Delivery {
		return f.service().HealthWithin(t.Context(), authz.Caller{Party: owner}, "sub", patience)
	}
	if h := within(0); h.Lag != 0 || !h.LagIsPartial || h.Waiting != "" {
		t.Errorf("with no time: %+v", h)
	}
	f.eventually("the whole count", func() bool { h := within(time.Hour); return h.Lag == 3 && !h.LagIsPartial })
}
