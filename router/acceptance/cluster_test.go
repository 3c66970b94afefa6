package acceptance

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/epcis/notification"
	"github.com/bdi-router/bdi-router/router/broker"
	"github.com/bdi-router/bdi-router/router/routertest"
)

// holders returns the node of each duty, as one node sees it.
func holders(node *routertest.Router) map[string]string {
	held := map[string]string{}
	for _, n := range routertest.As[wire.List[wire.Node]](node.Operator("operator").Call("GET /v1/nodes", "").Must(http.StatusOK)).Items {
		for _, duty := range n.Duties {
			if n.Alive {
				held[duty] = n.Name
			}
		}
	}
	return held
}

// awaitSharing waits until these nodes do all eight duties, and each its share.
func awaitSharing(t *testing.T, nodes ...*routertest.Router) {
	t.Helper()
	uneven := 1
	if len(nodes) < len(nodes[0].Config.Nodes) {
		uneven = 2
	}
	routertest.Eventually(t, "the duties to be shared out", func() bool {
		held, sum := make([]int, len(nodes)), 0
		for i, n := range nodes {
			held[i] = n.API.Node.Held()
			sum += held[i]
		}
		return sum == 8 && slices.Max(held)-slices.Min(held) <= uneven
	})
}

func startCluster(t *testing.T, size int) []*routertest.Router {
	t.Helper()
	nodes := routertest.StartAll(routertest.Nodes(t, size)...)
	awaitSharing(t, nodes...)
	return nodes
}

func notificationIDs(all []notification.Notification) (ids []string) {
	for _, n := range all {
		ids = append(ids, n.ID)
	}
	return ids
}

// awaitFirsts returns what a sink has accepted, without repeats, once there are n.
func awaitFirsts(t *testing.T, sink *routertest.Sink, n int) (firsts []notification.Notification) {
	t.Helper()
	routertest.Eventually(t, fmt.Sprint(n, " different notifications at the sink"), func() bool {
		for _, pushed := range sink.Accepted() {
			if !slices.Contains(notificationIDs(firsts), pushed.ID) {
				firsts = append(firsts, pushed)
			}
		}
		return len(firsts) >= n
	})
	return firsts
}

// awaitPush acknowledges NATS pushes up to that of the last of some ids. A node
// that stalls, or meets an election as it hands over, may repeat the others.
func awaitPush(t *testing.T, pushes *nats.Subscription, ids []string) {
	t.Helper()
	for pushed, last := (notification.Notification{}), ids[len(ids)-1]; pushed.ID != last; {
		push := nextNATS(t, pushes)
		if err := json.Unmarshal(push.Data, &pushed); err != nil || push.Respond(nil) != nil || !slices.Contains(ids, pushed.ID) {
			t.Fatalf("the push is %s, not %s", push.Data, last)
		}
	}
}

// insist is ask for a cluster: it repeats a request that gets a 503.
func (p *busParty) insist(subject, body string, headers ...string) (reply busReply, attempts int) {
	p.t.Helper()
	routertest.Eventually(p.t, "an answer on "+subject, func() bool {
		reply, attempts = p.ask(subject, body, headers...), attempts+1
		return reply.Header.Get(micro.ErrorCodeHeader) != "503"
	})
	return reply, attempts
}

func TestAnyNodeAnswersAnyCall(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, 3)
	// each runs a scene with its two parties on different nodes, in each of three ways.
	each := func(name string, scene func(t *testing.T, owner, consumer *routertest.Party, third *routertest.Router)) {
		for i := range nodes {
			t.Run(fmt.Sprint(name, i), func(t *testing.T) {
				owner, consumer := nodes[i].Party(fmt.Sprint("owner-", name, i)), nodes[(i+1)%3].Party(fmt.Sprint("consumer-", name, i))
				owner.T, consumer.T = t, t
				owner.Channel("cargo", `"autoCreate":true`)
				scene(t, owner, consumer, nodes[(i+2)%3])
			})
		}
	}

	t.Run("a lease outlasts writes that overlap", func(t *testing.T) { overlapWrites(t, nodes[0].Broker) })

	each("story", func(t *testing.T, owner, consumer *routertest.Party, third *routertest.Router) {
		sink := routertest.NewSink(t)
		sub := consumer.Subscribe(owner, "cargo", sink.JSON())
		owner.Via(third).Publish("cargo", routertest.Event("unloading", "before the approval"))
		owner.Act(sub.ID, "approve")
		var events, published []string
		for i := range 9 {
			events = append(events, routertest.Event("unloading", "box"))
			published = append(published, owner.Via(nodes[i%3]).Publish("cargo.new", events[i])[0].ID)
			if got := notificationIDs(consumer.Via(nodes[(i+1)%3]).Read(sub.ID, "").Items); !slices.Equal(got, published) {
				t.Fatalf("another node read %v of %v", got, published)
			}
		}
		if again := owner.Publish("cargo.new", events[1])[0]; !again.Duplicate || again.ID != published[1] {
			t.Errorf("a repeat through another node gave %+v", again)
		}
		pushed := awaitFirsts(t, sink, 9)
		if !slices.Equal(notificationIDs(pushed), published) {
			t.Errorf("the sink got %v of %v", notificationIDs(pushed), published)
		}
		if rest := consumer.Via(third).Read(sub.ID, "after="+pushed[6].Cursor).Items; len(rest) != 2 {
			t.Errorf("a cursor gave %d on another node", len(rest))
		}
		consumer.Via(third).Call("POST /v1/subscriptions/"+sub.ID+"/source-tokens", fmt.Sprintf(`{"cursor":%q}`, pushed[8].Cursor)).Must(http.StatusCreated)
		consumer.Settled(sub.ID)
		before := len(sink.Accepted())
		consumer.Call("POST /v1/subscriptions/"+sub.ID+"/replay", fmt.Sprintf(`{"from":%q}`, pushed[7].Cursor)).Must(http.StatusAccepted)
		sink.Await(before + 1)
		consumer.Call("POST /v1/subscriptions/"+sub.ID+"/redrive", `{"ids":["none"]}`).Must(http.StatusBadRequest, "dead letters")

		owner.Act(sub.ID, "revoke")
		for _, n := range nodes {
			consumer.Via(n).Call("GET /v1/subscriptions/"+sub.ID+"/notifications", "").Must(http.StatusForbidden, "revoked")
		}
		nodes[0].Operator("operator").Call("POST /v1/parties/"+consumer.ID+"/suspend", "{}").Must(http.StatusOK)
		for _, n := range nodes {
			consumer.Via(n).Call("GET /v1/whoami", "").Must(http.StatusForbidden, "suspended")
		}
	})

	each("large", func(t *testing.T, owner, _ *routertest.Party, third *routertest.Router) {
		events := make([]string, 5000)
		for i := range events {
			events[i] = routertest.Event("unloading", fmt.Sprint("box", i))
		}
		receipts := owner.Publish("cargo", routertest.Document(events...))
		exported := owner.Via(third).Download(owner.Carry("/v1/channels/"+owner.ID+"/cargo/export", ""))
		if lines := bytes.Count(exported, []byte("\n")); len(receipts) != len(events) || lines != len(events) {
			t.Errorf("of %d events, %d were answered and %d exported", len(events), len(receipts), lines)
		}
	})

	each("purge", func(_ *testing.T, owner, _ *routertest.Party, third *routertest.Router) {
		event := routertest.Event("unloading", "box")
		owner.Publish("cargo", event)
		owner.Via(third).Carry("/v1/channels/"+owner.ID+"/cargo/purge", `{"all":true}`)
		history := "GET /v1/channels/" + owner.ID + "/cargo/notifications?after=earliest"
		owner.Call(history, "").Must(http.StatusOK, `"items":[]`)
		again := owner.Publish("cargo", event)[0]
		owner.Call(history, "").Must(http.StatusOK, again.ID) // so it was not taken for a repeat
	})

	each("rule", func(t *testing.T, owner, _ *routertest.Party, third *routertest.Router) {
		sink := routertest.NewSink(t)
		owner.Call("POST /v1/rules", fmt.Sprintf(`{"name":"out","sources":["cargo"],"routes":[{"destinations":[{"name":"hook","webhook":{"url":%q}}]}]}`, sink.URL)).Must(http.StatusCreated)
		owner.Via(third).Publish("cargo", routertest.Event("unloading", "box"))
		sink.Await(1)
		routertest.Eventually(t, "the rule's count", func() bool {
			counted := routertest.As[wire.Rule](owner.Call("GET /v1/rules/out", "").Must(http.StatusOK)).Destinations[0].Forwarded
			return counted > 0 && int(counted) <= len(sink.Accepted())
		})
	})
}

// overlapWrites does what a holder does whose last save follows one that it gave up.
func overlapWrites(t *testing.T, b *broker.Broker) {
	leases, err := b.OpenLeases(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	take := func() (lease *broker.Lease) {
		routertest.Eventually(t, "the lease", func() bool {
			lease, err = leases.Take(t.Context(), "test")
			return err == nil
		})
		return lease
	}
	progress := broker.NewProgress[int](take(), "counts")
	save := func(value *int) error {
		err := progress.Save(t.Context(), "count", value)
		for began := time.Now(); errors.Is(err, broker.ErrUnconfirmed) && time.Since(began) < time.Minute; {
			err = progress.Save(t.Context(), "count", value)
		}
		return err
	}
	var saving sync.WaitGroup
	for i := range 8 {
		saving.Go(func() {
			if err := save(&i); err != nil {
				t.Errorf("a save under a lease that nobody took gave %v", err)
			}
		})
	}
	saving.Wait()
	take()
	if err := save(nil); !errors.Is(err, broker.ErrLeaseLost) {
		t.Errorf("a save under a lease that was taken again gave %v", err)
	}
}

func TestNATSClientsReachEachOtherAcrossNodes(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, 3)
	for i := range nodes {
		owner, consumer := joinBus(t, nodes[i], fmt.Sprint("owner", i)), joinBus(t, nodes[(i+1)%3], fmt.Sprint("consumer", i))
		// The party's other client overhears everything, and must not have a call carried out twice.
		overheard := subscribeNATS(t, joinBus(t, nodes[(i+2)%3], owner.ID).conn, ">")
		owner.Channel("cargo")
		sub := consumer.Granted(owner.Party, "cargo", `{"type":"nats"}`)
		pushes := subscribeNATS(t, consumer.conn, sub.Sink.Subject)
		// The event has nothing to tell a repeat by, so each attempt may store it once.
		sent, stored := 0, []string(nil)
		for range 3 {
			reply, attempts := owner.insist("bdi.publish.cargo", `{"what":{"epcs":["box"]}}`)
			sent, stored = sent+attempts, notificationIDs(consumer.Read(sub.ID, "").Items)
			if id := natsReceipts(t, reply.Msg)[0].ID; len(stored) > sent || !slices.Contains(stored, id) {
				t.Fatalf("%d publishes stored %v, and the last was answered with %s", sent, stored, id)
			}
			awaitPush(t, pushes, stored)
		}
		if err := overheard.Unsubscribe(); err != nil {
			t.Fatal(err)
		}

		callbacks := subscribeNATS(t, owner.conn, wire.JobSubject+".soon")
		created, _ := owner.insist(wire.JobSubject, jobJSON("now", `"CallbackPath":"soon"`, fmt.Sprintf(`"DueDateUTC":%q`, time.Now().Format(time.RFC3339))), "Label", "CreateJob")
		created.must("")
		nextNATS(t, callbacks)

		registered, _ := owner.insist("bdi.router.services.register", fmt.Sprintf(`{"name":"tracking","allowed":[%q],"operations":[{"name":"status"}]}`, consumer.ID))
		registered.must("")
		owner.serveStatus("first")
		routertest.Eventually(t, "the instance to be known on the caller's node", func() bool {
			return strings.HasPrefix(string(consumer.ask(wire.CallQueue(owner.ID, "tracking", "status"), "{}").Data), "first "+consumer.ID)
		})
	}
}

func TestDutiesMoveWhenANodeLeavesAndReturns(t *testing.T) {
	t.Parallel()
	nodes, sink := startCluster(t, 3), routertest.NewSink(t)
	owner, consumer := nodes[0].Party("owner"), nodes[0].Party("consumer")
	owner.Channel("cargo")
	consumer.Granted(owner, "cargo", sink.JSON())
	var (
		home      map[string]string
		published []string
	)
	routertest.Eventually(t, "each duty to be at home", func() bool {
		home = holders(nodes[0])
		return fmt.Sprint(slices.Sorted(maps.Values(home))) == "[node0 node0 node0 node1 node1 node1 node2 node2]"
	})
	// This client subscribes before the others restart, and they must still learn of it.
	listener := joinBus(t, nodes[0], "listener")
	pushes := subscribeNATS(t, listener.conn, listener.Granted(owner, "cargo", `{"type":"nats"}`).Sink.Subject)
	publish := func(node *routertest.Router) {
		published = append(published, owner.Via(node).Publish("cargo", routertest.Event("unloading", "box"))[0].ID)
		awaitPush(t, pushes, published)
		if got := notificationIDs(awaitFirsts(t, sink, len(published))); !slices.Equal(got, published) {
			t.Fatalf("the sink got %v of %v", got, published)
		}
	}
	for i, n := range nodes[1:] {
		n.Shutdown()
		awaitSharing(t, nodes[0], nodes[2-i])
		publish(nodes[0])
		if i == 1 { // as after the loss of its disk
			n.Config.Data = t.TempDir()
			t.Cleanup(n.Shutdown) // before the folder goes
		}
		n.Restart()
		awaitSharing(t, nodes...)
		publish(n)
	}
	routertest.Eventually(t, fmt.Sprint("the duties to be back at ", home), func() bool { return maps.Equal(holders(nodes[2]), home) })

	owner.Patient = false
	nodes[1].Shutdown()
	nodes[2].Shutdown()
	routertest.Eventually(t, "the last node to know that it is alone", func() bool { return owner.Call("GET /readyz", "").Status == http.StatusServiceUnavailable })
	routertest.Eventually(t, "its lease to run out", func() bool { return owner.Call("GET /v1/channels", "").Status == http.StatusServiceUnavailable })
	refused := owner.Call("POST /v1/channels/owner/cargo/events", routertest.Event("unloading", "box")).Must(http.StatusServiceUnavailable, "too few answer")
	if refused.Header.Get("Retry-After") == "" {
		t.Error("the refusal does not say when to come back")
	}
	owner.Call("GET /healthz", "").Must(http.StatusOK)
}

func TestNodesWithoutACopyServeToo(t *testing.T) {
	t.Parallel()
	nodes, sink := startCluster(t, 5), routertest.NewSink(t)
	owner, consumer := nodes[0].Party("owner"), nodes[0].Party("consumer")
	owner.Channel("cargo")
	sub := consumer.Granted(owner, "cargo", sink.JSON())
	for i, n := range nodes {
		owner.Via(n).Publish("cargo", routertest.Event("unloading", fmt.Sprint("box", i)))
	}
	awaitFirsts(t, sink, len(nodes))
	for _, n := range nodes {
		entries, err := n.Broker.Stream(t.Context(), "LOG_1")
		if err != nil || len(n.Broker.Copies(entries)) != 3 {
			t.Fatalf("the log has the copies %v (%v)", n.Broker.Copies(entries), err)
		}
		if !slices.Contains(n.Broker.Copies(entries), n.Config.Node) {
			n.Restart() // so that it has nothing in memory
		}
		if got := consumer.Via(n).Read(sub.ID, "").Items; len(got) != len(nodes) {
			t.Errorf("%s reads %d", n.Config.Node, len(got))
		}
	}

	// A leader that has not come as far as is known has been replaced, and its word is not the end.
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if err := nodes[0].Broker.Scan(ctx, broker.Range{Stream: "LOG_1"}, 1000, func(broker.Message) error { return nil }); !errors.Is(err, broker.ErrUnconfirmed) {
		t.Errorf("a scan past the leader's end gave %v", err)
	}
}
