package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/router/routertest"
)

const (
	cargo  = "cargo"
	copies = "copies" // where a rule forwards cargo
	jobs   = "_jobs"

	consumer = "forwarder"

	publishersOfOwner = 2
	publishEvery      = 150 * time.Millisecond

	// A party gives up on a node after callTimeout, and tries any node after callPause.
	callTimeout = 3 * time.Second
	callPause   = 100 * time.Millisecond
)

// owners are as many as the partitions, and get one each.
var owners = []string{"terminal", "carrier", "depot"}

// load is the parties of a run. Each call goes to a node of chance.
type load struct {
	*ledger
	t       *testing.T
	cluster *routertest.Cluster
	parties map[string][]*routertest.Party // one for each node

	webhooks string // the URL of the consumer's server
	conn     *nats.Conn

	// The ledger's lock guards these.
	budgeted bool           // the store may be full
	refusals map[string]int // for lack of room, by owner
	silent   int            // the node on which a call last timed out
	silentAt time.Time

	ending  context.Context // once it has ended, nothing new is begun
	finish  func()
	working sync.WaitGroup // those that heed ending
	reading sync.WaitGroup // those that go on to the test's end
}

func startLoad(t *testing.T, cluster *routertest.Cluster, seed uint64) *load {
	l := &load{ledger: &ledger{events: map[string]*event{}}, t: t, cluster: cluster, parties: map[string][]*routertest.Party{}, refusals: map[string]int{}}
	l.ending, l.finish = context.WithCancel(t.Context())
	t.Cleanup(func() { l.working.Wait(); l.reading.Wait() })
	for _, id := range append(slices.Clip(owners), consumer) {
		for _, n := range cluster.Nodes {
			l.parties[id] = append(l.parties[id], n.Party(id))
		}
	}
	for _, owner := range owners {
		l.parties[owner][0].Channel(cargo)
	}
	l.parties[owners[0]][0].Channel(copies)
	l.parties[owners[0]][0].Call("POST /v1/rules", `{"name":"copy","sources":["cargo"],"routes":[{"destinations":[{"channel":"copies"}]}]}`).Must(http.StatusCreated)
	l.subscribeAll()
	for i, owner := range owners {
		l.parties[owner][i%len(cluster.Nodes)].Call("POST /v1/jobs", `{"Id":"tick","Name":"tick","ScheduleCRONUTC":"* * * * * *","MissedRuns":"all"}`).Must(http.StatusCreated)
		for p := range publishersOfOwner {
			random := rand.New(rand.NewPCG(seed, uint64(i*publishersOfOwner+p+1)))
			l.working.Go(func() { l.publish(owner, p, random) })
		}
	}
	l.working.Go(l.approveAndRevoke)
	return l
}

// pause reports whether ctx has lasted.
func pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-ctx.Done():
		return false
	}
}

// call repeats a call until it gets one of these statuses. It fails only at the test's end.
func (l *load) call(party, route, body string, statuses ...int) (answer routertest.Answer, ok bool) {
	for surprised := false; ; {
		ctx, cancel := context.WithTimeout(l.t.Context(), callTimeout)
		node := l.pick()
		answer, err := l.parties[party][node].TryUntil(ctx, route, body)
		if ctx.Err() != nil {
			l.with(func() { l.silent, l.silentAt = node, time.Now() })
		}
		cancel()
		switch {
		case err != nil:
		case slices.Contains(statuses, answer.Status):
			return answer, true
		case !l.excused(party, answer) && !surprised:
			surprised = true
			l.surprise("%.90s on %s gave %d: %s", route, l.cluster.Nodes[node].Name, answer.Status, answer.Body)
		}
		if !pause(l.t.Context(), callPause) {
			return answer, false
		}
	}
}

// pick passes over a node that has just been silent, as a load balancer would.
func (l *load) pick() (node int) {
	l.with(func() {
		nodes := len(l.cluster.Nodes)
		if node = rand.IntN(nodes); node == l.silent && time.Since(l.silentAt) < 2*callTimeout {
			node = (node + 1) % nodes
		}
	})
	return node
}

// excused reports whether a refusal is one that a party is told to expect and wait out.
func (l *load) excused(party string, answer routertest.Answer) (excused bool) {
	excused = answer.Status == http.StatusServiceUnavailable
	if answer.Status == http.StatusInsufficientStorage {
		l.with(func() { excused, l.refusals[party] = l.budgeted, l.refusals[party]+1 })
	}
	return excused && answer.Header.Get("Retry-After") != ""
}

func decode[T any](l *load, body []byte) (v T) {
	if err := json.Unmarshal(body, &v); err != nil {
		l.surprise("%v in %.200s", err, body)
	}
	return v
}

// publish sends one request at a time about subjects of its own, which so have one order.
func (l *load) publish(owner string, publisher int, random *rand.Rand) {
	numbers := map[string]int{}
	for pause(l.ending, publishEvery/2+time.Duration(random.Int64N(int64(publishEvery)))) {
		// The largest documents are stored as atomic batches, and the others not.
		events := make([]*event, []int{1, 1, 1, 1, 1, 1, 1, 2, 3, 16}[random.IntN(10)])
		for i := range events {
			subject := fmt.Sprint("box", publisher, "-", random.IntN(3))
			numbers[subject]++
			events[i] = &event{id: fmt.Sprintf("urn:example:%s:%s:%d", owner, subject, numbers[subject]), owner: owner, subject: subject, number: numbers[subject]}
		}
		l.send(owner, events)
	}
}

func (l *load) send(owner string, events []*event) {
	texts := make([]string, len(events))
	l.with(func() {
		for i, e := range events {
			e.sent, l.events[e.id], texts[i] = time.Now(), e, e.text()
		}
	})
	body := texts[0]
	if len(texts) > 1 {
		body = routertest.Document(texts...)
	}
	answer, ok := l.call(owner, "POST /v1/channels/"+owner+"/cargo/events", body, http.StatusAccepted)
	if !ok {
		return
	}
	receipts := decode[wire.Published](l, answer.Body).Notifications
	if len(receipts) != len(events) || slices.ContainsFunc(receipts, func(r wire.Receipt) bool { return r.Duplicate != receipts[0].Duplicate }) {
		l.surprise("the document with %s was stored in part: %s", events[0].id, answer.Body)
		return
	}
	l.with(func() {
		l.publishes++
		for i, e := range events {
			e.answered, e.receipt = time.Now(), receipts[i].ID
		}
	})
}

func (e *event) text() string {
	return fmt.Sprintf(`{"type":"ObjectEvent","eventID":%q,"eventTime":"2027-01-02T08:15:00+01:00","eventTimeZoneOffset":"+01:00",`+
		`"action":"OBSERVE","bizStep":"loading","epcList":[%q]}`, e.id, e.subject)
}
