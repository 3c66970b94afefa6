package eventlog

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bdi-router/bdi-router/channels"
	"github.com/bdi-router/bdi-router/subscriptions"
)

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func randomChannel(r *rand.Rand) string {
	if r.IntN(100) > 0 {
		return pick(r, "busy", "busy.in", "busyness")
	}
	return pick(r, "rare", "rare.in", "rare.in.deep", "busy.rare")
}

func randomKeys(r *rand.Rand, n int) (keys []string) {
	for range n {
		keys = append(keys, fmt.Sprint("box", r.IntN(3000)))
	}
	return keys
}

func randomEntry(r *rand.Rand) *subscriptions.Entry {
	keys := r.IntN(3)
	if r.IntN(400) == 0 {
		keys = manyKeys + r.IntN(2)
	}
	return entry(pick(r, "a", "b"), randomChannel(r), randomKeys(r, keys)...)
}

func randomQuery(r *rand.Rand, end uint64) Query {
	q := Query{After: pick(r, 0, r.Uint64N(end+2)), Until: pick(r, end, r.Uint64N(end+2)), Owner: pick(r, "a", "b")}
	q.Channel = pick(r, "", "busy", "rare", "rare.in", "busy.rare", "none")
	if q.Keyed = r.IntN(2) == 0; q.Keyed {
		q.Keys = randomKeys(r, r.IntN(20))
	}
	return q
}

func matches(q Query, e *subscriptions.Entry) bool {
	named := slices.ContainsFunc(e.Keys, func(key string) bool { return slices.Contains(q.Keys, key) })
	return (q.Channel == "" || e.Owner == q.Owner && channels.Within(e.Channel, q.Channel)) && (!q.Keyed || e.Owner == q.Owner && named)
}

// checkRead compares a query, read in steps of random length, with a scan of the model.
func (f *fixture) checkRead(r *rand.Rand, q Query, model []*subscriptions.Entry) {
	f.t.Helper()
	var got, want []string
	for i, e := range model {
		if seq := uint64(i + 1); q.After < seq && seq <= q.Until && matches(q, e) {
			want = append(want, fmt.Sprint(seq, e.ID))
		}
	}
	for step := q; ; {
		left := 1 + r.IntN(1000)
		reach, err := f.Read(f.t.Context(), step, func(e *subscriptions.Entry) bool {
			if matches(q, e) {
				got = append(got, fmt.Sprint(e.Seq, e.ID))
			}
			left--
			return left > 0
		})
		if err != nil || reach.Gap {
			f.t.Fatalf("%+v: %+v, %v", step, reach, err)
		}
		if step.After = reach.Position; left > 0 {
			if end := max(q.After, min(q.Until, f.End())); reach.Position != end {
				f.t.Fatalf("%+v ended at %d, not at %d", q, reach.Position, end)
			}
			break
		}
	}
	if !slices.Equal(got, want) {
		f.t.Fatalf("%+v gave %d entries, and a scan gives %d", q, len(got), len(want))
	}
}

func (f *fixture) harmIndexFile(r *rand.Rand) {
	f.t.Helper()
	paths := f.files("index/1/*")
	if len(paths) == 0 {
		return
	}
	path := pick(r, paths...)
	data, err := os.ReadFile(path)
	if err != nil {
		f.t.Fatal(err)
	}
	switch r.IntN(5) {
	case 0:
		err = os.Remove(path)
	case 1:
		err = os.RemoveAll(f.config.Dir)
	case 2:
		err = os.WriteFile(path, data[:r.IntN(len(data))], 0o600)
	case 3:
		data[r.IntN(len(data))] ^= 1 << r.IntN(8)
		err = os.WriteFile(path, data, 0o600)
	case 4:
		err = os.WriteFile(pick(r, paths...), data, 0o600)
	}
	if err != nil {
		f.t.Fatal(err)
	}
}

func TestAnyQueryEqualsAScanWhateverHappensToTheIndex(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			f, r := newFixture(t), rand.New(rand.NewPCG(seed, 1))
			var model []*subscriptions.Entry
			var bytes int64
			for range 25 {
				list := make([]*subscriptions.Entry, 1+r.IntN(pick(r, 3, 700)))
				for i := range list {
					list[i] = randomEntry(r)
				}
				f.append(list...)
				for _, e := range list {
					model, bytes = append(model, e), bytes+int64(e.Size)
				}
				f.clock.Move(pick(r, 0, 0, time.Hour, time.Hour, -time.Minute)) // an hour seals a segment
				if r.IntN(5) == 0 {
					f.stop()
					f.harmIndexFile(r)
					f.start()
				}
				for range 10 {
					f.checkRead(r, randomQuery(r, f.End()), model)
				}
				if old := pick(r, model...); !f.append(again(old))[0] || f.log.budget.usage().Stored != bytes {
					t.Fatalf("a repeat of entry %d was stored, or the log counts %d bytes for %d", old.Seq, f.log.budget.usage().Stored, bytes)
				}
			}
			if len(f.files("index/1/*")) < 2 {
				t.Error("the run sealed too few segments to show anything")
			}
		})
	}
}

func TestAQuerySkipsThePagesWithoutAMatch(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	// More than one segment holds, with a match on each side of the border.
	list := entries(segmentPages*pageSize + 1000)
	wanted := []int{0, segmentPages*pageSize - 1, segmentPages * pageSize}
	for _, i := range wanted {
		list[i] = entry("terminal", "vessel.berthed", "ship")
	}
	for part := range slices.Chunk(list, 20_000) {
		f.append(part...)
	}
	for _, q := range []Query{{Channel: "vessel"}, {Keyed: true, Keys: []string{"ship"}}} {
		q.Owner, q.Until = "terminal", f.End()
		ids, _ := f.read(q)
		if len(ids) != len(wanted)*pageSize {
			t.Errorf("%+v visited %d entries, want %d pages", q, len(ids), len(wanted))
		}
		for _, i := range wanted {
			if !slices.Contains(ids, list[i].ID) {
				t.Errorf("%+v missed entry %d", q, i+1)
			}
		}
	}
	if duplicate := f.append(again(list[7]), again(list[40_000]), entry("terminal", "vessel")); !slices.Equal(duplicate, []bool{true, true, false}) {
		t.Errorf("in a large sealed segment, the repeats are %v", duplicate)
	}
}

func TestTheIndexOfAnotherStoreIsNotUsed(t *testing.T) {
	t.Parallel()
	other, f := newFixture(t), newFixture(t)
	mine := entry("terminal", "vessel")
	for log, first := range map[*fixture]*subscriptions.Entry{other: entry("terminal", "container"), f: mine} {
		log.append(first)
		log.clock.Move(time.Hour)
		log.append(entries(1)...)
		log.stop()
	}
	f.config.Dir = other.config.Dir
	f.start()
	if ids, _ := f.read(Query{Until: 2, Owner: "terminal", Channel: "vessel"}); !slices.Contains(ids, mine.ID) {
		t.Errorf("the query gave %v, without %s", ids, mine.ID)
	}
}

func TestManyReadersOfLargeEntriesDoNotOverrunTheConnection(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	large := entry("terminal", "container")
	large.Label = strings.Repeat("x", 8<<20)
	f.append(large)
	f.clock.Move(time.Hour)
	f.append(entries(1)...)
	f.restart() // the first is in a saved segment, so it is not in the cache

	var readers sync.WaitGroup
	for range 100 {
		readers.Go(func() {
			if e, err := f.Entry(t.Context(), 1); err != nil || e.Label != large.Label {
				t.Errorf("a reader failed: %v", err)
			}
		})
	}
	readers.Wait()
	if n := f.config.Broker.Conn.Stats().Reconnects; n > 0 {
		t.Errorf("the broker cut the router off %d times", n)
	}
}

func TestRetentionIsAGapAndFreesRoom(t *testing.T) {
	t.Parallel()
	f := newFixture(t, func(c *Config) { c.Retention = time.Second })
	f.append(entries(100)...)
	eventually(t, "the entries to expire", func() bool { return f.Start() == 100 && f.log.budget.usage().Stored == 0 })

	f.config.Retention = time.Hour
	f.restart()
	kept := entries(2)
	f.append(kept...)
	for _, q := range []Query{{After: 99}, {After: 100}, {Owner: "terminal", Channel: "container"}} {
		q.Until = f.End()
		if ids, reach := f.read(q); !slices.Equal(ids, idsOf(kept)) || reach != (Reach{Position: 102, Gap: q.After < 100}) {
			t.Errorf("%+v gave %v and %+v", q, ids, reach)
		}
	}
	if e, err := f.Entry(t.Context(), 50); e != nil || err != nil {
		t.Errorf("an expired entry gave %v, %v", e, err)
	}
}

// stoppedAfterThree returns a log of three commits, and the file that holds them.
func stoppedAfterThree(t *testing.T) (f *fixture, list []*subscriptions.Entry, block string) {
	f, list = newFixture(t), entries(3)
	for _, e := range list {
		f.append(e)
	}
	f.stop()
	return f, list, f.files("jetstream/*/streams/LOG_1/msgs/*.blk")[0]
}

func TestALogThatLostItsEndOpensAndTellsOfTheGap(t *testing.T) {
	t.Parallel()
	f, list, block := stoppedAfterThree(t)
	info, err := os.Stat(block)
	if err == nil {
		// The operator has chosen to go on without what is lost.
		err = errors.Join(os.Truncate(block, info.Size()-10), os.Remove(f.files("reached/LOG_1")[0]))
	}
	if err != nil {
		t.Fatal(err)
	}
	f.start()
	want := idsOf(list[:2])
	if ids, reach := f.read(Query{Until: 3}); !slices.Equal(ids, want) || reach != (Reach{Position: 3, Gap: true}) {
		t.Errorf("the damaged log gave %v and %+v", ids, reach)
	}

	// The lost entry is no repeat, and its sequence is not given out again.
	lost := again(list[2])
	if f.append(lost)[0] || lost.Seq != 4 {
		t.Errorf("publishing the lost entry again gave sequence %d", lost.Seq)
	}
	f.restart()
	if ids, reach := f.read(Query{Until: 4}); !slices.Equal(ids, idsOf(list)) || reach != (Reach{Position: 4, Gap: true}) {
		t.Errorf("after another restart the log gave %v and %+v", ids, reach)
	}
}

func TestDamageThatShowsOnlyInReadingIsLoggedAndAGap(t *testing.T) {
	t.Parallel()
	f, list, path := stoppedAfterThree(t)
	block, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	block[len(block)/2]++
	// Without its note the block is not checked at the start, as no older one is.
	if err := errors.Join(os.WriteFile(path, block, 0o600), os.Remove(f.files("reached/LOG_1")[0])); err != nil {
		t.Fatal(err)
	}
	f.start()
	ids, reach := f.read(Query{Until: 3})
	if f.stop(); !slices.Equal(ids, []string{list[0].ID, list[2].ID}) || !reach.Gap || !strings.Contains(f.logged.String(), "the store is damaged") {
		t.Errorf("the log gave %v and %+v, and logged %q", ids, reach, &f.logged)
	}
}
