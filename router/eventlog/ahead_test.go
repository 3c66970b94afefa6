package eventlog

import (
	"slices"
	"testing"
	"time"

	"github.com/bdi-router/bdi-router/subscriptions"
)

func TestAScatteredReadLoadsALittleAhead(t *testing.T) {
	t.Parallel()
	const apart, count = 3 * pageSize, 8
	f, list := newFixture(t), entries(count*apart)
	for i := range count {
		list[i*apart] = entry("terminal", "rare")
	}
	f.append(list...)
	q, stop := Query{Until: f.End(), Owner: "terminal", Channel: "rare"}, func(*subscriptions.Entry) bool { return false }
	for _, c := range []struct {
		name string
		read func() error
		want []uint64
	}{
		{"ahead", func() error { _, err := f.Read(t.Context(), q, stop); return err }, []uint64{0, 1}},
		{"back", func() error { _, err := f.ReadBack(t.Context(), q, time.Time{}, stop); return err }, []uint64{count - 2, count - 1}},
	} {
		f.cache.empty()
		if err := c.read(); err != nil {
			t.Fatal(err)
		}
		var loaded []uint64
		for i := range uint64(count) {
			if f.cache.has(i*apart + 1) {
				loaded = append(loaded, i)
			}
		}
		if !slices.Equal(loaded, c.want) {
			t.Errorf("reading %s loaded the pages of %v, want %v", c.name, loaded, c.want)
		}
	}
}

func TestACacheThatGetsNothingIsGivenUp(t *testing.T) {
	t.Parallel()
	f, list := newFixture(t, func(c *Config) { c.Retention = 30 * time.Second }), entries(3)
	if f.append(list...); !f.cache.has(1) {
		t.Fatal("what was just appended is not cached")
	}
	f.cache.mu.Lock()
	f.cache.addedAt = time.Now().Add(-cacheLife)
	f.cache.mu.Unlock()
	eventually(t, "an empty cache", func() bool { return !f.cache.has(1) })
	if ids, reach := f.read(Query{Until: f.End()}); !slices.Equal(ids, idsOf(list)) || reach.Gap {
		t.Errorf("read %v, %+v", ids, reach)
	}
}
