package eventlog

import (
	"context"
	"slices"
	"time"

	"github.com/bdi-router/bdi-router/subscriptions"
)

const (
	// backStride is how much of the index is searched at once, and backRun how
	// much of the log is read.
	backStride = segmentPages * pageSize
	backRun    = 2 * pageSize
)

// ReadBack is Read from the newest entry to the oldest. It stops when visit
// returns false or the deadline passes, though never before it has read
// something. It returns the Until with which to read on, or zero at the end.
func (p *Partition) ReadBack(ctx context.Context, q Query, deadline time.Time, visit func(*subscriptions.Entry) bool) (rest uint64, err error) {
	floor, search := max(q.After, p.Start()), p.index.search(q)
	unless := func(position uint64) uint64 {
		if position <= floor {
			return 0
		}
		return position
	}
	for until := min(q.Until, p.End()); until > floor; {
		after := until - min(until-floor, backStride)
		for _, run := range slices.Backward(search.runs(after, until)) {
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

// runs returns the short stretches between two positions that may match.
func (s *search) runs(after, until uint64) (runs []Query) {
	s.first, s.last = 0, 0 // a search only moves ahead, so it starts anew
	for after < until {
		from, to := s.next(after+1, until)
		if from > until {
			break
		}
		after = min(to, from+backRun-1)
		runs = append(runs, Query{After: from - 1, Until: after})
	}
	return runs
}
