package eventlog

import (
	"context"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/router/broker"
	"github.com/bdi-router/bdi-router/subscriptions"
)

func TestConcurrentAppendsStayWholeAndARaceStoresOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	contested := entries(20)
	var stored, total atomic.Int64
	var writers sync.WaitGroup
	for w := range 32 {
		writers.Go(func() {
			for _, shared := range contested {
				own := entries(1 + w%5)
				duplicate, err := f.Append(t.Context(), append(own, again(shared)), false)
				if err != nil || slices.Contains(duplicate[:len(own)], true) {
					t.Errorf("an append gave %v, %v", duplicate, err)
					return
				}
				if total.Add(int64(len(own))); !duplicate[len(own)] {
					stored.Add(1)
				}
				var ids []string
				_, err = f.Read(t.Context(), Query{After: own[0].Seq - 1, Until: own[len(own)-1].Seq}, func(e *subscriptions.Entry) bool {
					ids = append(ids, e.ID)
					return true
				})
				if err != nil || !slices.Equal(ids, idsOf(own)) {
					t.Errorf("an answered append reads back as %v, %v", ids, err)
				}
			}
		})
	}
	writers.Wait()
	if stored.Load() != 20 || f.End() != uint64(total.Load()+20) {
		t.Errorf("20 contested entries were stored %d times, and the log has %d for %d others", stored.Load(), f.End(), total.Load())
	}
}

func TestAppendsAreStoredInTheOrderOfQueueing(t *testing.T) {
	t.Parallel()
	f, list := newFixture(t), entries(300)
	var writers sync.WaitGroup
	for i := range list {
		queued := make(chan struct{})
		writers.Go(func() {
			if _, err := f.Append(WhenQueued(t.Context(), func() { close(queued) }), list[i:i+1], false); err != nil {
				t.Error(err)
			}
		})
		<-queued
	}
	writers.Wait()
	f.restart()
	if ids, _ := f.read(Query{Until: f.End()}); !slices.Equal(ids, idsOf(list)) {
		t.Error("the log has another order")
	}
}

func TestARepeatIsRecognisedForADayAcrossRestarts(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	first := entry("terminal", "container")
	if duplicate := f.append(first, again(first)); !slices.Equal(duplicate, []bool{false, true}) {
		t.Errorf("twice in one append: %v", duplicate)
	}
	for _, wait := range []time.Duration{0, time.Hour, 22 * time.Hour} {
		f.clock.Move(wait)
		f.append(entries(1)...)
		if f.restart(); !f.append(again(first))[0] {
			t.Errorf("not recognised after %s more", wait)
		}
	}
	remade := again(first)
	if remade.ChannelID = "made again"; f.append(remade)[0] {
		t.Error("a new channel with an old name took its first event for a repeat")
	}
	if f.clock.Move(2 * time.Hour); f.append(again(first))[0] {
		t.Error("still a repeat after 25 hours")
	}
}

func TestACommitWhoseAnswerWasLostIsNotStoredTwice(t *testing.T) {
	t.Parallel()
	f, unanswered := newFixture(t), entries(2)
	var frames [][]byte
	for i, e := range unanswered {
		frame, err := newFrame(&e.Record)
		if err != nil {
			t.Fatal(err)
		}
		e.Seq, e.Stored = uint64(i+1), time.Now()
		stamp(frame, e)
		frames = append(frames, frame)
	}
	if err := f.commit(t.Context(), 0, frames); err != nil {
		t.Fatal(err)
	}
	hungUp, cancel := context.WithCancel(t.Context())
	if cancel(); f.keep(hungUp, 0, frames) == nil { // all that the writer has seen of it
		t.Fatal("a commit was confirmed to a caller that had gone")
	}
	fresh := entries(1)[0]
	if duplicate := f.append(again(unanswered[1]), fresh); !slices.Equal(duplicate, []bool{true, false}) {
		t.Errorf("the repeats are %v", duplicate)
	}
	if ids, _ := f.read(Query{Until: f.End()}); !slices.Equal(ids, idsOf(append(unanswered, fresh))) {
		t.Errorf("the log has %v", ids)
	}
}

func TestAFullLogRefusesAWholeAppendAndDiscardsNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t, func(c *Config) { c.Budget, c.PartyBudget = 50_000, 30_000 })
	sized := func(party string, kB int) *subscriptions.Entry {
		e := entry(party, "container")
		e.Label = strings.Repeat("x", kB*1000)
		return e
	}
	refused := func(cause string, list ...*subscriptions.Entry) {
		t.Helper()
		if _, err := f.Append(t.Context(), list, false); problem.KindOf(err) != problem.Full || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
	first, small := sized("a", 25), sized("a", 1)
	f.append(first)
	refused("your party's quota", small, sized("a", 5))
	f.append(sized("b", 20))
	f.restart()
	refused("the store is full", sized("c", 5))
	if duplicate := f.append(again(first), again(small)); !slices.Equal(duplicate, []bool{true, false}) {
		t.Errorf("a repeat, and an entry that was refused before: %v", duplicate)
	}
	if _, err := f.Append(t.Context(), []*subscriptions.Entry{sized("router", 40)}, true); err != nil {
		t.Errorf("the router's own notice: %v", err)
	}
	if f.Start() != 0 || f.End() != 4 {
		t.Errorf("the log runs from %d to %d", f.Start(), f.End())
	}
}

func TestTheFreeDiskIsKnownFromTheFirstAppend(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	if _, err := f.log.Partitions[AuditPartition].Append(t.Context(), entries(1), true); err != nil {
		t.Errorf("a new log refuses the audit trail: %v", err)
	}

	// What a log holds when it opens is already off the disk's free space.
	f.append(entries(1)...)
	f.clock.Move(time.Hour)
	f.append(entries(1)...)
	f.stop()
	saved := f.index.segments[0]
	saved.Bytes["terminal"] = 1 << 60
	f.index.files.save(saved)
	f.config.Budget, f.config.PartyBudget = math.MaxInt64/2, math.MaxInt64/2
	f.start()
	if _, err := f.Append(t.Context(), entries(1), false); err != nil {
		t.Errorf("a log larger than the free space refuses: %v", err)
	}
}

func TestARecordTooLargeToStoreIsRefused(t *testing.T) {
	t.Parallel()
	f, list := newFixture(t), entries(2)
	list[1].Label = strings.Repeat("x", broker.MaxStored)
	if _, err := f.Append(t.Context(), list, false); problem.KindOf(err) != problem.TooLarge || !strings.Contains(err.Error(), "event 2") || f.End() != 0 {
		t.Errorf("got %v, and the log ends at %d", err, f.End())
	}
}

func TestAClosedLogRefuses(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.log.Close()
	if _, err := f.Append(context.Background(), entries(1), false); problem.KindOf(err) != problem.Unavailable {
		t.Errorf("got %v", err)
	}
}

func TestPartitionsCanOnlyGrow(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.append(entries(1)...)
	f.config.Partitions = 2
	if f.restart(); f.End() != 1 || len(f.log.Partitions) != 3 {
		t.Errorf("after growing there are %d partitions, and the first ends at %d", len(f.log.Partitions), f.End())
	}
	f.config.Partitions = 1
	if _, err := Open(t.Context(), f.config); err == nil || !strings.Contains(err.Error(), "can only grow") {
		t.Errorf("shrinking gave %v", err)
	}
}
