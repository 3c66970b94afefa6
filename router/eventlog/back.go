package eventlog

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/bdi-router/bdi-router/subscriptions"
)

const (
	// backStride is how much of the index is searched at once, and shortRun how
	// much of the log is read.
	backStride = segmentPages * pageSize
	shortRun   = 2 * pageSize
)

// ReadBack is Read from the newest entry to the oldest. It stops when visit
// returns false or the deadline passes, though never before it has read
// something. It returns the Until with which to read on, or zero at the end.
func (p *Partition) ReadBack(ctx context.Context, q Query, deadline time.Time, visit func(*subscriptions.Entry) bool) (rest uint64, err error) {
	floor, search, ahead := max(q.After, p.Start()), p.index.search(q), lookahead{partition: p}
	unless := func(position uint64) uint64 {
		if position <= floor {
			return 0
		}
		return position
	}
	for until := min(q.Until, p.End()); until > floor; {
		after := until - min(until-floor, backStride)
		runs := slices.Collect(search.runs(after, until))
		slices.Reverse(runs)
		for i, run := range runs {
			ahead.prepare(ctx, run, slices.Values(runs[i:]))
			var entries []*subscriptions.Entry
			if _, err := p.Read(ctx, run, func(e *subscriptions.Entry) bool {
				entries = append(entries, e)
				return true
			}); err != nil {
				return 0, err
			}
			for _, e := range slices.Backward(entries) {
				if !visit(e) {
					return unless(e.Seq - 1), nil
				}
			}
			if time.Now().After(deadline) {
				return unless(run.After), nil
			}
		}
		until = after
	}
	return 0, nil
}

// runs yields the short stretches between two positions that may match.
func (s *search) runs(after, until uint64) iter.Seq[Query] {
	return func(yield func(Query) bool) {
		anew := search{index: s.index, groups: s.groups} // a search only moves ahead
		for at := after; at < until; {
			from, to := anew.next(at+1, until)
			if at = min(to, from+shortRun-1); from > until || !yield(Query{After: from - 1, Until: at}) {
				return
			}
		}
	}
}
