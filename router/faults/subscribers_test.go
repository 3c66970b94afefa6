package faults

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/epcis/notification"
	"github.com/bdi-router/bdi-router/router/routertest"
)

// readAfterRevocation is how long a revoked reader goes on trying, on every node.
const readAfterRevocation = 5 * time.Second

var ways = []string{byWebhook, byNATS, byPull}

// subscribeAll makes the subscriptions that last for the whole run.
func (l *load) subscribeAll() {
	l.openSinks()
	for _, owner := range owners {
		for _, way := range ways {
			l.subscribe(&subscriber{owner: owner, channel: cargo, way: way})
		}
		l.subscribe(&subscriber{owner: owner, channel: jobs, way: byWebhook})
		l.subscribe(&subscriber{owner: owner, channel: jobs, way: byPull})
	}
	l.subscribe(&subscriber{owner: owners[0], channel: copies, way: byWebhook})
	l.subscribe(&subscriber{owner: owners[0], channel: copies, way: byPull})
}

// openSinks starts the consumer's webhook server, and its NATS client, which any node may get.
func (l *load) openSinks() {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		place, _ := strconv.Atoi(r.URL.Path[1:]) // as subscribe wrote it
		if err == nil {
			var s *subscriber
			l.with(func() { s = l.subscribers[place] })
			l.arrive(s, decode[notification.Notification](l, body))
		}
	}))
	l.t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	var doors []string
	for _, n := range l.cluster.Nodes {
		doors = append(doors, n.NATSDoor.Address())
	}
	conn, err := nats.Connect(strings.Join(doors, ","), nats.Token(l.parties[consumer][0].Token), nats.IgnoreDiscoveredServers(),
		nats.MaxReconnects(-1), nats.ReconnectWait(callPause), nats.PingInterval(time.Second), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	if err != nil {
		l.t.Fatal(err)
	}
	l.t.Cleanup(conn.Close)
	l.webhooks, l.conn = server.URL, conn
}

// party is who holds a subscription.
func (s *subscriber) party() string {
	if s.channel == jobs {
		return s.owner
	}
	return consumer
}

// subscribe returns once the subscription is approved.
func (l *load) subscribe(s *subscriber) {
	sink := fmt.Sprintf(`{"type":%q}`, s.way)
	l.with(func() {
		if s.way == byWebhook {
			sink = fmt.Sprintf(`{"type":"webhook","url":"%s/%d"}`, l.webhooks, len(l.subscribers))
		}
		l.subscribers = append(l.subscribers, s)
	})
	answer, ok := l.call(s.party(), "POST /v1/subscriptions", fmt.Sprintf(`{"owner":%q,"channel":%q,"sink":%s}`, s.owner, s.channel, sink), http.StatusCreated)
	if !ok {
		return
	}
	id := decode[wire.Subscription](l, answer.Body).ID
	l.with(func() { s.id, s.asked = id, time.Now() })
	if s.party() != s.owner {
		l.decide(s, "approve", &s.approved)
	}
	switch s.way {
	case byNATS:
		l.listen(s)
	case byPull:
		l.reading.Go(func() { l.pull(s) })
	}
}

// decide notes when an owner's decision was answered. A conflict says that an
// attempt whose answer was lost has made it.
func (l *load) decide(s *subscriber, action string, answered *time.Time) {
	if _, ok := l.call(s.owner, "POST /v1/subscriptions/"+s.id+"/"+action, "{}", http.StatusOK, http.StatusConflict); ok {
		l.with(func() { *answered = time.Now() })
	}
}

func (l *load) listen(s *subscriber) {
	_, err := l.conn.Subscribe("bdi.notify."+s.id, func(msg *nats.Msg) {
		l.arrive(s, decode[notification.Notification](l, msg.Data))
		_ = msg.Respond(nil) // or else it comes again
	})
	if err != nil && l.t.Context().Err() == nil {
		l.surprise("listen for %s: %v", s, err)
	}
}

// pull takes its cursor from node to node.
func (l *load) pull(s *subscriber) {
	statuses := []int{http.StatusOK}
	if s.passing {
		statuses = append(statuses, http.StatusForbidden)
	}
	for after, over := "", false; !over && pause(l.t.Context(), 2*callPause); {
		answer, ok := l.call(s.party(), "GET /v1/subscriptions/"+s.id+"/notifications?limit=1000&wait=1"+after, "", statuses...)
		if ok && answer.Status == http.StatusOK {
			page := decode[routertest.Page](l, answer.Body)
			l.take(s, page)
			after = "&after=" + page.Next
		}
		l.with(func() { over = !s.revoked.IsZero() && time.Since(s.revoked) > readAfterRevocation })
	}
}

func (l *load) take(s *subscriber, page routertest.Page) {
	if l.arrive(s, page.Items...); page.Gap {
		l.with(func() { s.gaps++ })
	}
}

// approveAndRevoke lets subscribers come and go, each once it has had something.
func (l *load) approveAndRevoke() {
	for turn := 0; l.ending.Err() == nil; turn++ {
		s := &subscriber{owner: owners[turn%len(owners)], channel: cargo, way: ways[turn/len(owners)%len(ways)], passing: true}
		l.subscribe(s)
		ctx, cancel := context.WithTimeout(l.ending, 2*time.Second)
		for served := false; !served && pause(ctx, 500*time.Millisecond); {
			l.with(func() { served = len(s.arrivals) > 0 })
		}
		cancel()
		l.decide(s, "revoke", &s.revoked)
	}
}

// audit has a node give an owner's whole history, for the checker to take as one more subscriber's.
func (l *load) audit(node int, owner string) {
	l.t.Helper()
	s := &subscriber{id: "the history on " + l.cluster.Nodes[node].Name, owner: owner, channel: cargo, way: byPull, approved: time.Unix(0, 0)}
	for after := ""; ; {
		page := routertest.As[routertest.Page](l.parties[owner][node].Call("GET /v1/channels/"+owner+"/cargo/notifications?limit=1000"+after, "").Must(http.StatusOK))
		if l.take(s, page); len(page.Items) == 0 {
			break
		}
		after = "&after=" + page.Next
	}
	l.with(func() { l.subscribers = append(l.subscribers, s) })
}
