package api

import (
	"context"
	"io"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/bdi-router/bdi-router/api/problem"
)

const (
	// A body may grow to smallBody for nothing. Larger ones share roomForBodies
	// times the request limit; see partyBodies.
	smallBody     = 64 << 10
	roomForBodies = 8
	waitForRoom   = 10 * time.Second

	// maxCalls is how many calls a party may have under way beside its long polls
	// and streams. It leaves room for the publishes of a NATS link.
	maxCalls = 2048
)

// room bounds the memory and sockets that calls under way can hold.
type room struct {
	maxRequest, maxWaits int64
	bodies               *semaphore.Weighted
	parties              sync.Map // of *partyRoom
}

type partyRoom struct{ bodies, waits, calls *semaphore.Weighted }

func newRoom(maxRequest int64, maxWaits int) *room {
	return &room{maxRequest: maxRequest, maxWaits: int64(maxWaits), bodies: semaphore.NewWeighted(roomForBodies * maxRequest)}
}

// partyBodies is how many of the largest bodies one party may have under way.
// Each keeps a core busy until it is stored, and other parties need some too.
func partyBodies() int64 { return int64(min(max(runtime.GOMAXPROCS(0)/2, 1), roomForBodies/2)) }

func (r *room) of(party string) *partyRoom {
	known, ok := r.parties.Load(party)
	if !ok {
		known, _ = r.parties.LoadOrStore(party, &partyRoom{
			bodies: semaphore.NewWeighted(partyBodies() * r.maxRequest), waits: semaphore.NewWeighted(r.maxWaits),
			calls: semaphore.NewWeighted(maxCalls + r.maxWaits),
		})
	}
	return known.(*partyRoom)
}

// toCall admits a party's call, which holds a small body and a socket for nothing.
func (r *room) toCall(party string) (leave func(), err error) {
	calls := r.of(party).calls
	if !calls.TryAcquire(1) {
		return nil, problem.TooMany.New("a party may have %d calls under way; wait for their answers", maxCalls+r.maxWaits).After(time.Second)
	}
	return func() { calls.Release(1) }, nil
}

// toWait admits one of a party's long polls or streams.
func (r *room) toWait(party string) (leave func(), err error) {
	waits := r.of(party).waits
	if !waits.TryAcquire(1) {
		return nil, problem.TooMany.New("a party may have %d long polls and streams open; close some", r.maxWaits).After(time.Second)
	}
	return func() { waits.Release(1) }, nil
}

// roomyBody takes room for a body once it turns out to be large.
type roomyBody struct {
	io.Reader
	ctx   context.Context
	room  *room
	party string

	size, read int64 // size is zero if it is not known
	taken      []*semaphore.Weighted
}

func (b *roomyBody) Read(p []byte) (int, error) {
	if b.read > smallBody && len(b.taken) < 2 {
		if err := b.take(); err != nil {
			return 0, err
		}
	}
	n, err := b.Reader.Read(p)
	b.read += int64(n)
	return n, err
}

func (b *roomyBody) take() error {
	if b.size <= 0 || b.size > b.room.maxRequest {
		b.size = b.room.maxRequest
	}
	ctx, cancel := context.WithTimeout(b.ctx, waitForRoom)
	defer cancel()
	for _, from := range []*semaphore.Weighted{b.room.of(b.party).bodies, b.room.bodies}[len(b.taken):] {
		if from.Acquire(ctx, b.size) != nil {
			// Many clients read no answer until they have sent all, and would see only a reset.
			_, _ = io.CopyN(io.Discard, b.Reader, b.size)
			return problem.Unavailable.New("the router is busy with other large requests; nothing was stored").After(5 * time.Second)
		}
		b.taken = append(b.taken, from)
	}
	return nil
}

func (b *roomyBody) release() {
	for _, from := range b.taken {
		from.Release(b.size)
	}
}
