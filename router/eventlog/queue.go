package eventlog

import (
	"runtime"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/bdi-router/bdi-router/api/problem"
)

const (
	// MaxGroup and maxGroupBytes end a group; one append alone may be larger.
	MaxGroup      = 4096
	maxGroupBytes = 8 << 20

	// An append is light up to these sizes.
	lightRecords = 64
	lightBytes   = 128 << 10

	// Appends are refused once so many bytes wait: of the party's, or of all
	// parties' if it has more than a light one among them.
	maxPartyWaiting = 128 << 20
	maxWaiting      = 512 << 20

	// What a heavy commit takes beyond briefCommit while light appends wait, they
	// get back, up to maxRest.
	briefCommit = 5 * time.Millisecond
	maxRest     = time.Second

	// For sharedFor after two parties have appended in a row, a commit takes only
	// so many appends for each party and core. All publishers of a flood would
	// otherwise be answered at once, and others would wait behind their next requests.
	sharedFor     = 100 * time.Millisecond
	sharedAppends = 16
)

// queue holds the appends that wait for a partition's writer. Each party's stay
// in order, and the parties take turns. Light and heavy appends never share a
// commit, and their commits alternate, so that a light one waits for one heavy
// commit at most, however many parties send documents.
type queue struct {
	replicated bool // a commit then costs a round of Raft, however small it is

	mu    sync.Mutex
	lines map[string]*line // by party
	turns [2][]*line       // by the weight of their first append
	bytes int
	last  weight // of the last group

	lastParty   string // to add an append
	sharedUntil time.Time

	takenAt   time.Time
	restUntil time.Time     // no heavy group is taken before
	lightCame chan struct{} // closed at the next light append, if anything waits for one
}

type weight int

const (
	light weight = iota
	heavy
)

// line is the appends of one party.
type line struct {
	party   string
	appends []*appending
	bytes   int
}

func (a *appending) weight() weight {
	if len(a.entries) > lightRecords || a.bytes > lightBytes {
		return heavy
	}
	return light
}

// add gives an append its place, if there is room. There always is for the router's own.
func (q *queue) add(a *appending) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	party := a.entries[0].Account()
	if err := q.refusal(party); err != nil && !a.routers {
		return err
	}
	if q.lastParty != "" && q.lastParty != party {
		q.sharedUntil = time.Now().Add(sharedFor)
	}
	q.lastParty = party
	l := q.lines[party]
	if l == nil {
		if l = (&line{party: party}); q.lines == nil {
			q.lines = map[string]*line{}
		}
		q.lines[party], q.turns[a.weight()] = l, append(q.turns[a.weight()], l)
	}
	if q.lightCame != nil && len(q.turns[light]) > 0 {
		close(q.lightCame)
		q.lightCame = nil
	}
	l.appends, l.bytes, q.bytes = append(l.appends, a), l.bytes+a.bytes, q.bytes+a.bytes
	return nil
}

func (q *queue) refusal(party string) error {
	switch l := q.lines[party]; {
	case l == nil:
	case l.bytes >= maxPartyWaiting:
		return problem.TooMany.New("your party has %s waiting to be stored; nothing of this request was. Send fewer at once",
			humanize.IBytes(uint64(l.bytes))).After(time.Second)
	case q.bytes >= maxWaiting && l.bytes > lightBytes:
		return problem.Unavailable.New("the router has more to store than it can keep up with; nothing was stored").After(5 * time.Second)
	}
	return nil
}

// takeGroup takes the appends for the next commit from those that wait. Call it
// as soon as the last commit has ended.
func (q *queue) takeGroup() (group []*appending) {
	q.mu.Lock()
	defer q.mu.Unlock()
	resting := q.rest()
	kind, most, mostBytes := light, MaxGroup, maxGroupBytes
	switch {
	case !resting && len(q.turns[heavy]) > 0 && q.last == light:
		// More light appends are likely to come, and should not wait for long.
		kind, most, mostBytes = heavy, MaxGroup/8, maxGroupBytes/8
	case len(q.turns[heavy]) > 0 && len(q.turns[light]) == 0:
		kind = heavy
	}
	q.last, q.takenAt = kind, time.Now()
	appends := MaxGroup
	if q.takenAt.Before(q.sharedUntil) && !q.replicated {
		appends = sharedAppends * runtime.GOMAXPROCS(0) * len(q.turns[kind])
	}
	for records, bytes := 0, 0; len(q.turns[kind]) > 0 && len(group) < appends; {
		next := q.turns[kind][0].appends[0]
		if records, bytes = records+len(next.entries), bytes+next.bytes; len(group) > 0 && (records > most || bytes > mostBytes) {
			break
		}
		group = append(group, q.take(kind))
	}
	return group
}

// rest reports whether heavy appends must leave the writer to light ones. If so
// it waits for one, since a party that publishes one event after the other would
// otherwise get only one in for each document.
func (q *queue) rest() bool {
	if q.last == heavy && len(q.turns[light]) > 0 {
		q.restUntil = time.Now().Add(min(time.Since(q.takenAt)-briefCommit, maxRest))
	}
	if left := time.Until(q.restUntil); left > 0 && len(q.turns[light]) == 0 && len(q.turns[heavy]) > 0 {
		came := make(chan struct{})
		q.lightCame = came
		q.mu.Unlock()
		select {
		case <-came:
		case <-time.After(left):
		}
		q.mu.Lock()
	}
	return time.Now().Before(q.restUntil)
}

// take removes the append whose turn it is, and sends its party to the back.
func (q *queue) take(kind weight) *appending {
	l := q.turns[kind][0]
	q.turns[kind][0], q.turns[kind] = nil, q.turns[kind][1:]
	a := l.appends[0]
	l.appends[0], l.appends = nil, l.appends[1:]
	l.bytes, q.bytes = l.bytes-a.bytes, q.bytes-a.bytes
	if len(l.appends) == 0 {
		delete(q.lines, l.party)
	} else {
		next := l.appends[0].weight()
		q.turns[next] = append(q.turns[next], l)
	}
	return a
}
