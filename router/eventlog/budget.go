package eventlog

import (
	"cmp"
	"math"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// diskReserve is left free for the router's state, since JetStream cannot
// write at all once the disk has been full.
const diskReserve = 128 << 20

// usage is bytes by the party that they count against.
type usage map[string]int64

// budget keeps the log within its share of the disk.
type budget struct {
	config Config
	limit  int64

	mu    sync.Mutex
	used  usage
	total int64
	free  int64 // on the disk, beyond the reserve
}

func newBudget(config Config, limit int64) *budget {
	return &budget{config: config, limit: limit, used: usage{}}
}

// charge adds bytes that were stored, or with a sign of -1 takes off those that expired.
func (b *budget) charge(bytes usage, sign int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for publisher, n := range bytes {
		b.total, b.free = b.total+sign*n, b.free-sign*n
		if b.used[publisher] += sign * n; b.used[publisher] == 0 {
			delete(b.used, publisher)
		}
	}
}

func (b *budget) lookAtDisk() {
	free, err := FreeSpace(b.config.Dir)
	if err != nil {
		b.config.Log.Warn("cannot tell how much of the disk is free", "error", err)
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.free = int64(min(free, math.MaxInt64/2)) - diskReserve
}

// reserve adds bytes to those planned for one commit, if there is room. The
// router's own notices may pass the budget by a tenth.
func (b *budget) reserve(planned usage, publisher string, bytes int64, routers bool) error {
	const all = "" // no publisher has this name
	b.mu.Lock()
	defer b.mu.Unlock()
	limit := b.limit
	if routers {
		limit += max(limit/10, 1<<20)
	}
	switch {
	case 2*(planned[all]+bytes) > b.free: // a batch is staged on disk before it is stored
		return full("the router's disk is full")
	case b.total+planned[all]+bytes > limit:
		return full("the store is full: it has a budget of " + humanize.IBytes(uint64(b.limit)))
	case !routers && b.used[publisher]+planned[publisher]+bytes > b.config.PartyBudget:
		return full("your party's quota of " + humanize.IBytes(uint64(b.config.PartyBudget)) + " in the store is full")
	}
	planned[all] += bytes
	planned[publisher] += bytes
	return nil
}

func full(cause string) error {
	return problem.Full.New("%s; nothing was stored. Room returns as notifications expire, or when the operator adds some", cause).After(time.Minute)
}

// AuditShare returns what a party's acts have put on the audit trail, and how
// much they may: as much as is still free, and a little in any case. One
// party alone so gets half, and each that follows leaves some for the next.
func (l *Log) AuditShare(party string) (used, share int64) {
	b := l.Partitions[AuditPartition].budget
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.used[party], max(b.limit-b.total, b.limit/100, 64<<10)
}

// Foresee returns the refusal that a party's entries would get now for want of
// room, or nil. It reserves nothing.
func (p *Partition) Foresee(entries []*subscriptions.Entry) error {
	var bytes int64
	for _, e := range entries {
		frame, err := newFrame(&e.Record)
		if err != nil {
			return err
		}
		bytes += int64(storedSize(frame))
	}
	party := entries[0].Account()
	p.queue.mu.Lock()
	defer p.queue.mu.Unlock()
	return cmp.Or(p.queue.refusal(party), p.budget.reserve(usage{}, party, bytes, false))
}

// Usage is the bytes that are stored under a budget.
type Usage struct{ Stored, Budget int64 }

// Usage returns that of notifications, and that of the audit trail.
func (l *Log) Usage() (notifications, audit Usage) {
	return l.budget.usage(), l.Partitions[AuditPartition].budget.usage()
}

func (b *budget) usage() Usage {
	b.mu.Lock()
	defer b.mu.Unlock()
	return Usage{b.total, b.limit}
}
