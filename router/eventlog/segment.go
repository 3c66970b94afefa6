package eventlog

import (
	"slices"
	"sort"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/bdi-router/bdi-router/channels"
	"github.com/bdi-router/bdi-router/subscriptions"
)

const (
	pageSize     = 64
	pageBits     = 10
	segmentPages = 1 << pageBits
	segmentBytes = 64 << 20 // bounds what a restart must read again

	// manyKeys is the number of identifiers past which an entry is posted
	// under one term for all such entries, which bounds the index's memory.
	manyKeys = 64
)

// A term is 22 bits of the hash of a channel or identifier, shifted left. A
// posting is a term plus the number of a page that holds an entry with it.
type posting = uint32

func term(kind, owner, name string) posting {
	var d xxhash.Digest
	d.Reset()
	for _, part := range [...]string{kind, owner, "/", name} {
		_, _ = d.WriteString(part) // never fails
	}
	return posting(d.Sum64()) << pageBits
}

func channelTerm(owner, name string) posting   { return term("c", owner, name) }
func identifierTerm(owner, key string) posting { return term("i", owner, key) }
func eventTerm(owner, id string) posting       { return term("e", owner, id) }
func manyTerm(owner string) posting            { return term("m", owner, "") }

// hashID shortens a notification's id. Ids are keyed hashes, so nobody can
// aim for a collision, and by chance one takes about 10^13 publishes.
// A channel that is deleted and made again has seen no event before.
func hashID(e *subscriptions.Entry) uint64 {
	return xxhash.Sum64String(e.ID) ^ xxhash.Sum64String(e.ChannelID)
}

// segment indexes a run of entries. The exported fields are its file.
type segment struct {
	First, Last    uint64
	Oldest, Newest time.Time
	Bytes          usage

	// Follows is the last sequence indexed before it. Between the two is a hole.
	Follows uint64

	// Postings are in order of page while the segment is open, then sorted.
	Postings []posting

	// IDs are sorted, and dropped once they leave the duplicate window.
	IDs       []uint64
	forgotten bool

	// Dropped has a bit for each sequence that was erased, from First on; nil if none was.
	Dropped []uint64

	// Only while open:
	ids    map[uint64]struct{}
	onPage map[posting]struct{}
	size   int
}

func (s *segment) open() bool { return s.ids != nil }

// takes reports whether an entry belongs in this segment.
func (s *segment) takes(e *subscriptions.Entry, maxAge time.Duration) bool {
	return e.Seq-s.First < segmentPages*pageSize && s.size < segmentBytes && e.Stored.Sub(s.Oldest) < maxAge
}

func (s *segment) add(e *subscriptions.Entry) {
	page := s.page(e.Seq)
	if page != s.page(s.Last) {
		clear(s.onPage)
	}
	post := func(term posting) {
		if _, posted := s.onPage[term]; !posted {
			s.onPage[term] = struct{}{}
			s.Postings = append(s.Postings, term|page)
		}
	}
	for name := range channels.Lineage(e.Channel) {
		post(channelTerm(e.Owner, name))
	}
	if e.Data.Retractable() {
		post(eventTerm(e.Owner, e.Data.What.EventID))
	}
	if len(e.Keys) > manyKeys {
		post(manyTerm(e.Owner))
	} else {
		for _, key := range e.Keys {
			post(identifierTerm(e.Owner, key))
		}
	}
	for missing := s.Last + 1; missing < e.Seq; missing++ {
		s.drop(missing)
	}
	s.ids[hashID(e)] = struct{}{}
	s.Last, s.Newest, s.size = e.Seq, e.Stored, s.size+e.Size
	s.Bytes[e.Account()] += int64(e.Size)
}

func (s *segment) page(seq uint64) uint32 { return uint32((seq - s.First) / pageSize) }

// sealed returns the segment's final form. It only reads the segment.
func (s *segment) sealed() *segment {
	final := &segment{First: s.First, Last: s.Last, Oldest: s.Oldest, Newest: s.Newest, Bytes: s.Bytes, Follows: s.Follows, Dropped: s.Dropped}
	final.Postings, final.IDs = slices.Clone(s.Postings), make([]uint64, 0, len(s.ids))
	for id := range s.ids {
		final.IDs = append(final.IDs, id)
	}
	slices.Sort(final.Postings)
	slices.Sort(final.IDs)
	return final
}

func (s *segment) holds(id uint64) bool {
	if s.open() {
		_, held := s.ids[id]
		return held
	}
	// Hashes are spread evenly, so an id lies close to where its value puts it.
	const slack = 1024
	near := int((id >> 32) * uint64(len(s.IDs)) >> 32)
	ids := s.IDs[max(0, near-slack):min(len(s.IDs), near+slack)]
	if len(ids) == 0 || id < ids[0] || id > ids[len(ids)-1] {
		ids = s.IDs
	}
	_, held := slices.BinarySearch(ids, id)
	return held
}

// pages is a set of a segment's pages.
type pages [segmentPages / 64]uint64

func (p *pages) add(page uint32)      { p[page/64] |= 1 << (page % 64) }
func (p *pages) has(page uint32) bool { return p[page/64]&(1<<(page%64)) != 0 }

// searchable is the last sequence that one find covers, which begins at another.
// An open segment is scanned, so a read that stops early should not pay for all of it.
func (s *segment) searchable(from uint64) uint64 {
	const scanned = 16 // pages
	if s.open() {
		return min(s.Last, s.First+uint64(s.page(from)+scanned)*pageSize-1)
	}
	return s.Last
}

// find returns the pages, from one to another at least, that hold any of some sorted terms.
func (s *segment) find(terms []posting, from, to uint32) (found pages) {
	const mask = segmentPages - 1
	if s.open() {
		skip := sort.Search(len(s.Postings), func(i int) bool { return s.Postings[i]&mask >= from })
		for _, p := range s.Postings[skip:] {
			if p&mask > to {
				break
			}
			if _, wanted := slices.BinarySearch(terms, p&^mask); wanted {
				found.add(p & mask)
			}
		}
		return found
	}
	for _, term := range terms {
		i, _ := slices.BinarySearch(s.Postings, term|from)
		for ; i < len(s.Postings) && s.Postings[i]&^mask == term; i++ {
			found.add(s.Postings[i] & mask)
		}
	}
	return found
}
