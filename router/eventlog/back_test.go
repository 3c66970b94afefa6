package eventlog

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/bdi-router/bdi-router/subscriptions"
)

func TestReadingBackGivesWhatReadingGives(t *testing.T) {
	f, r := newFixture(t), rand.New(rand.NewPCG(3, 4))
	for range 8 {
		var list []*subscriptions.Entry
		for range 400 {
			list = append(list, randomEntry(r))
		}
		f.append(list...)
	}
	p := f.Partition
	for range 60 {
		q := randomQuery(r, p.End())
		want, _ := f.read(q)
		// With the time up, or a visitor that often has enough, it takes many calls.
		deadline, enough := pick(r, time.Time{}, time.Now().Add(time.Hour)), pick(r, 50, 1_000_000)
		var got []string
		for rest := q; rest.Until > 0; {
			var err error
			if rest.Until, err = p.ReadBack(t.Context(), rest, deadline, func(e *subscriptions.Entry) bool {
				got = append(got, e.ID)
				return len(got)%enough > 0
			}); err != nil {
				t.Fatal(err)
			}
		}
		if slices.Reverse(got); !slices.Equal(got, want) {
			t.Fatalf("%+v: %d backwards, and %d forwards", q, len(got), len(want))
		}
	}
}
