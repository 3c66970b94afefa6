package eventlog

import (
	"encoding/binary"
	"slices"
	"sort"

	"github.com/bdi-router/bdi-router/subscriptions"
)

// traces is what the index holds of some entries. With it a node can forget
// them when they can no longer be read.
type traces struct {
	Runs [][2]uint64 `json:"runs"` // of sequences, first and last

	// Marks has, for each entry, the hash of its id in eight bytes, and as
	// varints its size and the place of its publisher in Publishers.
	Marks      []byte   `json:"marks,omitzero"`
	Publishers []string `json:"publishers,omitzero"`
}

func tracesOf(entries []*subscriptions.Entry) (t traces) {
	for _, e := range entries {
		if last := len(t.Runs) - 1; last >= 0 && t.Runs[last][1]+1 == e.Seq {
			t.Runs[last][1] = e.Seq
		} else {
			t.Runs = append(t.Runs, [2]uint64{e.Seq, e.Seq})
		}
		publisher := slices.Index(t.Publishers, e.Account())
		if publisher < 0 {
			publisher, t.Publishers = len(t.Publishers), append(t.Publishers, e.Account())
		}
		t.Marks = binary.AppendUvarint(binary.AppendUvarint(binary.BigEndian.AppendUint64(t.Marks, hashID(e)), uint64(e.Size)), uint64(publisher))
	}
	return t
}

func (t traces) last() uint64 { return t.Runs[len(t.Runs)-1][1] }

type trace struct {
	seq, id   uint64
	size      int64
	publisher string
}

func (t traces) all(yield func(trace) bool) {
	marks := t.Marks
	for _, run := range t.Runs {
		for seq := run[0]; seq <= run[1] && len(marks) > 0; seq++ {
			size, a := binary.Uvarint(marks[8:])
			publisher, b := binary.Uvarint(marks[8+a:])
			if !yield(trace{seq, binary.BigEndian.Uint64(marks), int64(size), t.Publishers[publisher]}) {
				return
			}
			marks = marks[8+a+b:]
		}
	}
}

// forgetErased takes what has been erased out of the duplicate window and the
// budget, as far as this node has come. The caller holds writing.
func (p *Partition) forgetErased() {
	for _, erased := range p.holes.takeNew(p.End()) {
		p.forget(erased)
	}
}

// forget does no harm when it is done twice. The caller holds writing.
func (p *Partition) forget(t traces) {
	freed, changed := p.index.subtract(t)
	p.budget.charge(freed, -1)
	for _, s := range changed {
		if !s.open() {
			p.index.files.save(s)
		}
	}
	p.cache.empty()
}

func (c *cache) empty() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries, c.order, c.bytes = nil, nil, 0
}

// subtract forgets the ids and bytes of entries, and returns those bytes by
// publisher. Their postings stay, and only make a search read a page in vain.
func (x *index) subtract(t traces) (freed usage, changed []*segment) {
	freed, gone := usage{}, map[*segment]map[uint64]bool{}
	x.mu.Lock()
	defer x.mu.Unlock()
	for e := range t.all {
		s := x.holding(e.seq)
		if s == nil || !s.drop(e.seq) {
			continue
		}
		if gone[s] == nil {
			gone[s], changed = map[uint64]bool{}, append(changed, s)
		}
		s.Bytes[e.publisher] -= e.size
		freed[e.publisher] += e.size
		gone[s][e.id] = true
		delete(s.ids, e.id)
	}
	for s, ids := range gone {
		s.IDs = slices.DeleteFunc(s.IDs, func(id uint64) bool { return ids[id] })
	}
	return freed, changed
}

// holding returns the segment that a sequence is in, or nil.
func (x *index) holding(seq uint64) *segment {
	if i := sort.Search(len(x.segments), func(i int) bool { return x.segments[i].Last >= seq }); i < len(x.segments) && x.segments[i].First <= seq {
		return x.segments[i]
	}
	return nil
}

// drop notes that the segment does not count an entry, and reports whether it did before.
func (s *segment) drop(seq uint64) bool {
	if s.Dropped == nil {
		s.Dropped = make([]uint64, segmentPages*pageSize/64)
	}
	word, bit := &s.Dropped[(seq-s.First)/64], uint64(1)<<((seq-s.First)%64)
	counted := *word&bit == 0
	*word |= bit
	return counted
}
