package broker_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/bdi-router/bdi-router/router/broker"
	"github.com/bdi-router/bdi-router/router/broker/brokertest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type counter struct{ N int }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// open loads a state with one table, as one node would.
func open(t *testing.T, b *broker.Broker, declare ...func(*broker.Table[counter])) (*broker.State, *broker.Table[counter]) {
	t.Helper()
	state := must(b.OpenState(t.Context()))
	table := broker.NewTable[counter](state, "counter")
	for _, d := range declare {
		d(table)
	}
	t.Cleanup(state.Close)
	if err := state.Load(); err != nil {
		t.Fatal(err)
	}
	return state, table
}

func increment(old *counter) (*counter, error) {
	if old == nil {
		return &counter{1}, nil
	}
	return &counter{old.N + 1}, nil
}

func TestATableAndItsGroupsEqualAMapAcrossRestarts(t *testing.T) {
	t.Parallel()
	dir, r, model := t.TempDir(), rand.New(rand.NewPCG(1, 1)), map[string]int{}
	keys := []string{"a", "a.b", "a/b", "*", ">", "é 🚢", "a\x00", strings.Repeat("k", 1500)}
	for i := range 300 {
		keys = append(keys, fmt.Sprint("row", i))
	}
	for range 4 {
		b, stop := brokertest.Start(t, dir)
		var parity, byCount *broker.Grouping[counter]
		state, table := open(t, b, func(table *broker.Table[counter]) {
			parity = broker.GroupBy(table, func(c *counter) string { return []string{"", "odd"}[c.N%2] })
			byCount = broker.GroupBy(table, func(c *counter) string { return fmt.Sprint(c.N) })
		})
		for range 250 {
			key := keys[r.IntN([]int{8, len(keys), len(keys)}[r.IntN(3)])]
			if r.IntN(5) == 0 {
				if delete(model, key); table.Delete(t.Context(), key) != nil || table.Get(key) != nil {
					t.Fatalf("%q was not deleted", key)
				}
			} else if model[key]++; must(table.Update(t.Context(), key, increment)).N != model[key] || table.Get(key).N != model[key] {
				t.Fatalf("%q is %v, want %d", key, table.Get(key), model[key])
			}
		}
		for _, first := range []string{"", "a/", "row2", "z"} {
			var got, want []string
			for key, row := range table.From(first) {
				got = append(got, fmt.Sprint(key, "=", row.N))
			}
			for _, key := range slices.Sorted(maps.Keys(model)) {
				if key >= first {
					want = append(want, fmt.Sprint(key, "=", model[key]))
				}
			}
			if !slices.Equal(got, want) {
				t.Fatalf("from %q there are %d rows, want %d", first, len(got), len(want))
			}
		}
		odd := slices.DeleteFunc(slices.Collect(maps.Values(model)), func(n int) bool { return n%2 == 0 })
		if parity.Count("odd") != len(odd) || len(parity.Rows("odd")) != len(odd) || parity.Count("") != 0 {
			t.Fatalf("the group has %d rows, want %d", parity.Count("odd"), len(odd))
		}
		for n := range 100 { // groups of none, one and many
			want := slices.DeleteFunc(slices.Collect(maps.Values(model)), func(m int) bool { return m != n })
			if group := fmt.Sprint(n); byCount.Count(group) != len(want) || len(byCount.Rows(group)) != len(want) {
				t.Fatalf("group %d has %d rows, want %d", n, byCount.Count(group), len(want))
			}
		}
		state.Close()
		stop()
	}
}

func TestWritersOnTwoNodesLoseNoUpdate(t *testing.T) {
	t.Parallel()
	b, _ := brokertest.Start(t, t.TempDir())
	_, one := open(t, b)
	_, two := open(t, b)
	var writers sync.WaitGroup
	for _, table := range []*broker.Table[counter]{one, two, one, two} {
		writers.Go(func() {
			for range 50 {
				if _, err := table.Update(t.Context(), "shared", increment); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	if got := must(one.Update(t.Context(), "shared", increment)); got.N != 201 {
		t.Errorf("201 increments gave %d", got.N)
	}
}

func TestUpdateAllIsUpdateForEachKey(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	b, stop := brokertest.Start(t, dir)
	state, table := open(t, b)
	keys := make([]string, 1040)
	for i := range keys {
		keys[i] = fmt.Sprint(i)
	}
	update := func(keys []string, change func(*counter) (*counter, error)) {
		if err := table.UpdateAll(t.Context(), keys, func(_ string, old *counter) (*counter, error) { return change(old) }); err != nil {
			t.Error(err)
		}
	}
	update(keys, increment)
	update(keys, func(same *counter) (*counter, error) { return same, nil })
	update(keys[:20], func(*counter) (*counter, error) { return nil, nil })

	// These meet the marks of deleted rows, and each other.
	var writers sync.WaitGroup
	for range 3 {
		writers.Go(func() { update(keys[10:50], increment) })
	}
	writers.Wait()
	refusal := errors.New("refused")
	if err := table.UpdateAll(t.Context(), keys, func(string, *counter) (*counter, error) { return nil, refusal }); !errors.Is(err, refusal) {
		t.Errorf("a refusal gave %v", err)
	}
	check := func() {
		want := slices.Concat(make([]int, 10), slices.Repeat([]int{3}, 10), slices.Repeat([]int{4}, 30), slices.Repeat([]int{1}, 990))
		for i, key := range keys {
			if got := cmp.Or(table.Get(key), &counter{}); got.N != want[i] {
				t.Fatalf("row %s is %d, want %d", key, got.N, want[i])
			}
		}
	}
	check()
	state.Close()
	stop()
	b, _ = brokertest.Start(t, dir)
	_, table = open(t, b)
	check()
}

func TestObserversHaveRunWhenAnUpdateReturns(t *testing.T) {
	t.Parallel()
	b, _ := brokertest.Start(t, t.TempDir())
	var calls atomic.Int64
	_, table := open(t, b, func(table *broker.Table[counter]) {
		table.Observe(func(string, *counter, *counter) { calls.Add(1) })
	})
	for i := range int64(100) {
		if must(table.Update(t.Context(), "key", increment)); calls.Load() != i+1 {
			t.Fatalf("after %d updates the observer had run %d times", i+1, calls.Load())
		}
	}
	refusal := errors.New("refused")
	_, err := table.Update(t.Context(), "key", func(*counter) (*counter, error) { return &counter{}, refusal })
	must(table.Update(t.Context(), "key", func(same *counter) (*counter, error) { return same, nil }))
	if must(table.Update(t.Context(), "key", increment)); !errors.Is(err, refusal) || calls.Load() != 101 || table.Get("key").N != 101 {
		t.Errorf("a refused or empty change was written: %v, %d calls, %v", err, calls.Load(), table.Get("key"))
	}
}

func TestAStateThatCannotBeReadIsNotCurrent(t *testing.T) {
	t.Parallel()
	b, _ := brokertest.Start(t, t.TempDir())
	state, table := open(t, b)
	must(table.Update(t.Context(), "key", increment))

	older := must(b.OpenState(t.Context()))
	defer older.Close()
	if err := older.Load(); err == nil || !strings.Contains(err.Error(), "unknown table") {
		t.Errorf("loading rows of an unknown table gave %v", err)
	}
	if err := state.Current(); err != nil {
		t.Error(err)
	}
	if state.Close(); state.Current() == nil {
		t.Error("a state that is no longer followed passes for current")
	}
}

func TestAStateLoadedAmidWritesCatchesUp(t *testing.T) {
	t.Parallel()
	b, _ := brokertest.Start(t, t.TempDir())
	_, table := open(t, b)
	keys := []string{"a", "b", "c", "d"}
	writing, stop := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	defer writers.Wait()
	defer stop()
	for _, key := range keys {
		must(table.Update(t.Context(), key, increment))
		writers.Go(func() {
			for writing.Err() == nil {
				must(table.Update(writing, key, increment))
			}
		})
	}
	for range 10 {
		_, late := open(t, b)
		must(late.Update(t.Context(), "own", increment))
		for _, key := range keys {
			if late.Get(key) == nil {
				t.Fatalf("row %s was passed over", key)
			}
		}
	}
}
