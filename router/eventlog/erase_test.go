package eventlog

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/bdi-router/bdi-router/subscriptions"
)

// withState gives the log its tables, as a router does at each start.
func (f *fixture) withState() *fixture {
	f.t.Helper()
	state, err := f.config.Broker.OpenState(f.t.Context())
	if err == nil {
		f.log.Declare(state)
		err = state.Load()
	}
	if err != nil {
		f.t.Fatal(err)
	}
	stop := f.stop
	f.stop = func() { state.Close(); stop() }
	f.t.Cleanup(state.Close)
	return f
}

// spread appends entries two hours apart, which puts each group in a segment of its own.
func (f *fixture) spread(groups, size int) (all []*subscriptions.Entry) {
	for range groups {
		group := entries(size)
		f.append(group...)
		f.clock.Move(2 * time.Hour)
		all = append(all, group...)
	}
	return all
}

func (f *fixture) erase(overwrite bool, list ...*subscriptions.Entry) {
	f.t.Helper()
	if err := f.Erase(f.t.Context(), list, overwrite); err != nil {
		f.t.Fatal(err)
	}
}

func sizeOf(list []*subscriptions.Entry) (bytes int64) {
	for _, e := range list {
		bytes += int64(e.Size)
	}
	return bytes
}

func TestErasedEntriesLeaveNoGapAndNoTrace(t *testing.T) {
	t.Parallel()
	f := newFixture(t).withState()
	all := f.spread(3, 20)
	gone := slices.Concat(all[:3], all[10:11], all[18:45], all[55:])
	kept := slices.DeleteFunc(slices.Clone(all), func(e *subscriptions.Entry) bool { return slices.Contains(gone, e) })
	f.erase(false, gone...)
	for range 2 {
		for _, q := range []Query{{Until: 60}, {Until: 60, Owner: "terminal", Channel: "container"}} {
			if ids, reach := f.read(q); !slices.Equal(ids, idsOf(kept)) || reach != (Reach{Position: 60}) {
				t.Fatalf("read %d entries to %+v, want %d", len(ids), reach, len(kept))
			}
		}
		if stored := f.log.budget.usage().Stored; stored != sizeOf(kept) {
			t.Errorf("%d bytes are charged, want %d", stored, sizeOf(kept))
		}
		if position, err := f.Before(t.Context(), all[40].Stored); position < 18 || position > 45 || err != nil {
			t.Errorf("the last group's time is at %d, %v", position, err)
		}
		if position, err := f.Before(t.Context(), all[0].Stored); position != 3 || err != nil {
			t.Errorf("the first group's time is at %d, %v", position, err)
		}
		f.restart()
		f.withState()
	}
	if duplicate := f.append(again(all[0]), again(all[5]), again(all[30]), again(all[59])); !slices.Equal(duplicate, []bool{false, true, false, false}) {
		t.Errorf("taken for repeats: %v", duplicate)
	}
}

func TestAHoleThatNobodyErasedIsAGap(t *testing.T) {
	t.Parallel()
	f := newFixture(t).withState()
	all := f.spread(1, 5)
	stream, err := f.config.Broker.Stream(t.Context(), streamName(f.Number))
	if err == nil {
		err = errors.Join(f.settleNow(t.Context()), stream.DeleteMsg(t.Context(), 3))
	}
	if err != nil {
		t.Fatal(err)
	}
	f.erase(false, all[1])
	if ids, reach := f.read(Query{Until: 5}); len(ids) != 3 || !reach.Gap {
		t.Errorf("read %d entries to %+v", len(ids), reach)
	}
}

func TestTheIndexIsKeptAcrossAHole(t *testing.T) {
	t.Parallel()
	f := newFixture(t).withState()
	f.erase(false, f.spread(2, 5)[5:7]...)
	f.restart() // the open segment is rebuilt, and begins after the hole
	f.withState().spread(2, 5)
	before := f.files("index/1/*")
	x, err := openIndex(f.index.files.dir, f.index.files.stream, 0, f.End(), f.config.Log)
	if err != nil || len(before) != 3 || len(x.segments) != 3 {
		t.Errorf("%d of %d saved segments are used: %v", len(x.segments), len(before), err)
	}
}

func TestOverwritingTakesTheBytesOffTheDisk(t *testing.T) {
	t.Parallel()
	f := newFixture(t).withState()
	all := f.spread(1, 3)
	f.erase(true, all[1])
	block, err := os.ReadFile(f.files("jetstream/*/streams/LOG_1/msgs/*.blk")[0])
	if err != nil || bytes.Contains(block, []byte(all[1].ID)) || !bytes.Contains(block, []byte(all[2].ID)) {
		t.Errorf("the block holds %q, %v", block, err)
	}
}

func TestACutIsAGapAndFreesItsRoom(t *testing.T) {
	t.Parallel()
	f := newFixture(t).withState()
	all := f.spread(1, 10)
	all = append(all, entries(10)...)
	f.append(all[10:15]...)
	f.clock.Move(time.Minute)
	f.append(all[15:]...)
	if removed, err := f.log.Cut(t.Context(), all[15].Stored); removed != 15 || err != nil {
		t.Fatalf("cut %d, %v", removed, err)
	}
	if ids, reach := f.read(Query{Until: 20}); !slices.Equal(ids, idsOf(all[15:])) || !reach.Gap || f.log.budget.usage().Stored != sizeOf(all[15:]) {
		t.Errorf("read %d entries to %+v, with %d bytes charged", len(ids), reach, f.log.budget.usage().Stored)
	}
	if duplicate := f.append(again(all[0]), again(all[14]), again(all[15])); !slices.Equal(duplicate, []bool{false, false, true}) {
		t.Errorf("taken for repeats: %v", duplicate)
	}
}

func TestErasuresAreForgottenAfterRetention(t *testing.T) {
	t.Parallel()
	f := newFixture(t).withState()
	all := f.spread(1, 4)
	f.erase(false, all[0])
	f.erase(false, all[2])
	f.restart() // which learns where the stream now begins
	f.withState()
	for _, step := range []time.Duration{0, f.retention} {
		f.clock.Move(step)
		if err := f.log.ForgetErasures(t.Context()); err != nil || f.Erased(1) != (step == 0) || !f.Erased(3) {
			t.Errorf("after %s: %v, %v, %v", step, f.Erased(1), f.Erased(3), err)
		}
	}
}

func TestCursorsOfEarlierEpochs(t *testing.T) {
	t.Parallel()
	metadata, log := map[string]string{epochsKey: `{"current":7}`}, &Log{cursors: newCursors([32]byte{1})}
	restored := func(end uint64) *Partition {
		p := &Partition{Number: 1, log: log}
		if p.first.Store(11); BeginEpoch(metadata, end) != nil || p.epochs.read(metadata) != nil {
			t.Fatalf("the metadata is %v", metadata)
		}
		return p
	}
	first := &Partition{Number: 1, log: log, epochs: epochs{Current: 7}}
	second, third := restored(50), restored(80)
	for _, c := range []struct {
		on       *Partition
		cursor   string
		want     uint64
		old, off bool
	}{
		{third, third.Cursor(90, nil), 90, false, false},
		{third, second.Cursor(80, nil), 80, true, false},
		{third, second.Cursor(81, nil), 80, true, true},
		{third, first.Cursor(60, nil), 50, true, true},
		{third, first.Cursor(40, nil), 40, true, false},
		{second, third.Cursor(40, nil), 10, true, true},
	} {
		position, _, ok := c.on.Open(c.cursor)
		if old, undone := c.on.Age(c.cursor); !ok || position != c.want || old != c.old || undone != c.off {
			t.Errorf("opened at %d, %v, %v; want %+v", position, old, undone, c)
		}
	}
}
