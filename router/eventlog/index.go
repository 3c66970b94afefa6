package eventlog

import (
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/bdi-router/bdi-router/subscriptions"
)

// A repeat is recognised for this long, among at least this many of a
// partition's latest notifications.
const (
	duplicateWindow = 24 * time.Hour
	duplicateCount  = 2_000_000
)

// index knows which pages of the log hold a channel or identifier, which ids
// are in the duplicate window, and whose bytes are stored. One writer changes
// it; many readers search it.
type index struct {
	files indexFiles

	mu       sync.RWMutex
	segments []*segment // in order; only the last may be open
}

// end is the last sequence indexed.
func (x *index) end() uint64 {
	if len(x.segments) == 0 {
		return 0
	}
	return x.segments[len(x.segments)-1].Last
}

// notBefore keeps the log's times in order when the clock steps back.
func (x *index) notBefore(now time.Time) time.Time {
	now = time.UnixMicro(now.UnixMicro())
	if n := len(x.segments); n > 0 && now.Before(x.segments[n-1].Newest) {
		return x.segments[n-1].Newest
	}
	return now
}

// add indexes entries, and returns their bytes by publisher.
func (x *index) add(entries []*subscriptions.Entry, segmentAge time.Duration) usage {
	added := usage{}
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, e := range entries {
		n := len(x.segments)
		if n > 0 && x.segments[n-1].open() && !x.segments[n-1].takes(e, segmentAge) {
			x.seal()
		}
		if n == 0 || !x.segments[n-1].open() {
			x.segments = append(x.segments, &segment{
				First: e.Seq, Last: e.Seq, Oldest: e.Stored, Bytes: usage{}, Follows: x.end(),
				ids: map[uint64]struct{}{}, onPage: map[posting]struct{}{},
			})
		}
		x.segments[len(x.segments)-1].add(e)
		added[e.Account()] += int64(e.Size)
	}
	return added
}

// seal closes the open segment. Readers go on meanwhile, as sorting takes a while.
func (x *index) seal() {
	last := len(x.segments) - 1
	x.mu.Unlock()
	sealed := x.segments[last].sealed()
	x.files.save(sealed)
	x.mu.Lock()
	x.segments[last] = sealed
	x.forgetOldIDs()
}

func (x *index) forgetOldIDs() {
	count, newest := 0, x.segments[len(x.segments)-1].Newest
	for _, s := range slices.Backward(x.segments) {
		if count >= duplicateCount || newest.Sub(s.Newest) > duplicateWindow {
			s.IDs, s.forgotten = nil, true
		}
		count += len(s.IDs)
	}
}

// holds reports whether an id is in the duplicate window.
func (x *index) holds(id uint64, now time.Time) bool {
	horizon := now.Add(-duplicateWindow)
	for _, s := range slices.Backward(x.segments) {
		if s.Newest.Before(horizon) || s.forgotten {
			break
		}
		if s.holds(id) {
			return true
		}
	}
	return false
}

// storedBefore is the end of the last segment that is wholly from before a time, or zero.
func (x *index) storedBefore(t time.Time) uint64 {
	x.mu.RLock()
	defer x.mu.RUnlock()
	if n := sort.Search(len(x.segments), func(i int) bool { return !x.segments[i].Newest.Before(t) }); n > 0 {
		return x.segments[n-1].Last
	}
	return 0
}

// dropBefore removes and returns the segments that end before a sequence.
func (x *index) dropBefore(first uint64) []*segment {
	x.mu.Lock()
	defer x.mu.Unlock()
	n := sort.Search(len(x.segments), func(i int) bool { return x.segments[i].Last >= first })
	dropped := slices.Clone(x.segments[:n])
	x.segments = slices.Delete(x.segments, 0, n)
	for _, s := range dropped {
		x.files.remove(s)
	}
	return dropped
}

// search finds the runs of the log that may match one query.
type search struct {
	index *index

	// A page may match if it has a term from each group.
	groups [][]posting

	first, last uint64 // the segment that pages is for begins at first, and they are known up to last
	pages       pages
}

func (x *index) search(q Query) *search {
	s := &search{index: x}
	if q.Channel != "" {
		s.groups = append(s.groups, []posting{channelTerm(q.Owner, q.Channel)})
	}
	if q.EventID != "" {
		s.groups = append(s.groups, []posting{eventTerm(q.Owner, q.EventID)})
	}
	if q.Keyed {
		terms := append(make([]posting, 0, len(q.Keys)+1), manyTerm(q.Owner))
		for _, key := range q.Keys {
			terms = append(terms, identifierTerm(q.Owner, key))
		}
		slices.Sort(terms)
		s.groups = append(s.groups, terms)
	}
	return s
}

// next returns the first run to read between two sequences. If there is none,
// the run begins after until.
func (s *search) next(from, until uint64) (first, last uint64) {
	if len(s.groups) == 0 {
		return from, min(until, from+maxRun-1)
	}
	for from <= until {
		if from > s.last {
			if s.enter(from); from < s.first {
				// Not indexed, so gone: reading it is what reports the gap.
				return from, min(until, s.first-1)
			}
		}
		last = from - 1
		for last < min(until, s.last) && last+1-from < maxRun && s.pages.has(uint32((last+1-s.first)/pageSize)) {
			last = s.pageEnd(last + 1)
		}
		if last >= from {
			return from, min(last, until)
		}
		from = s.pageEnd(from) + 1
	}
	return from, from
}

func (s *search) pageEnd(seq uint64) uint64 {
	return min(s.last, seq+pageSize-1-(seq-s.first)%pageSize)
}

// enter looks up the first segment that ends at or after a sequence.
func (s *search) enter(seq uint64) {
	x := s.index
	x.mu.RLock()
	defer x.mu.RUnlock()
	i := sort.Search(len(x.segments), func(i int) bool { return x.segments[i].Last >= seq })
	if i == len(x.segments) {
		s.first, s.last = seq+maxRun, 0
		return
	}
	segment := x.segments[i]
	if s.first, s.last = segment.First, 0; seq < s.first {
		return
	}
	s.last = segment.searchable(seq)
	for g, terms := range s.groups {
		found := segment.find(terms, segment.page(seq), segment.page(s.last))
		for word := range found {
			if g > 0 {
				found[word] &= s.pages[word]
			}
		}
		s.pages = found
	}
}
