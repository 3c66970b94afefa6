// Package pulse keeps the figures that are only of the moment: each channel's
// last minute, and the router's last hour.
//
// They are in memory, in bounded room, and begin anew at a start. Every node
// follows the whole log, so what is published is the router's; deliveries and
// lag are those of the node that is asked.
package pulse

import (
	"hash/maphash"
	"sync"
	"time"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/channels"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// The last minute is counted in slots, and moves on a slot at a time.
const (
	slotSeconds = 5
	slots       = 60 / slotSeconds
)

// Rates counts the notifications of each channel with its daughters.
type Rates struct {
	Tree channels.Tree
	Now  func() time.Time

	mu    sync.Mutex
	slots [slots]slot
}

type slot struct {
	number int64
	counts map[channel]int32
}

// channel is a hash, which takes less room than a name, and keeps no request in memory.
type channel uint64

var seed = maphash.MakeSeed()

func channelOf(owner, name string) channel {
	return channel(maphash.Comparable(seed, [2]string{owner, name}))
}

// Offer counts an entry, by the time at which it was stored.
func (r *Rates) Offer(e *subscriptions.Entry) (more bool) {
	if channels.Reserved(e.Channel) {
		return true
	}
	number := e.Stored.Unix() / slotSeconds
	r.mu.Lock()
	defer r.mu.Unlock()
	s := &r.slots[number%slots]
	if number < s.number {
		return true
	}
	if number > s.number {
		*s = slot{number, map[channel]int32{}}
	}
	for name := range channels.Lineage(e.Channel) {
		s.counts[channelOf(e.Owner, name)]++
	}
	return true
}

func (r *Rates) lastMinute(c channel) (count int) {
	now := r.Now().Unix() / slotSeconds
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.slots {
		if now-s.number < slots {
			count += int(s.counts[c])
		}
	}
	return count
}

// Branches lists one level of the caller's channels, with their rates.
func (r *Rates) Branches(caller authz.Caller, q wire.TreeQuery) wire.List[wire.Branch] {
	return wire.Page(q.Paging, func(yield func(string, wire.Branch) bool) {
		for key, name := range r.Tree.Level(caller.Party, q.Under, q.First()) {
			branch := wire.Branch{Name: name, LastMinute: r.lastMinute(channelOf(caller.Party, name))}
			if resolved := r.Tree.Resolve(caller.Party, name); resolved.Channel != nil {
				branch.Channel = new(resolved.Describe(true))
			}
			for range r.Tree.Daughters(caller.Party, name) {
				branch.HasDaughters = true
				break
			}
			if !yield(key, branch) {
				return
			}
		}
	})
}
