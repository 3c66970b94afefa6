package acceptance

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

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
	routertest.Eventually(t, "the duties to be shared out", func() bool {
		var held []int
		sum := 0
		for _, n := range nodes {
			held, sum = append(held, n.API.Node.Held()), sum+n.API.Node.Held()
		}
		return sum == 8 && slices.Max(held)-slices.Min(held) <= 2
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

// awaitFirsts returns the ids that a sink has accepted, without repeats, once there are n.
func awaitFirsts(t *testing.T, sink *routertest.Sink, n int) (ids []string) {
	t.Helper()
	routertest.Eventually(t, fmt.Sprint(n, " different notifications at the sink"), func() bool {
		for _, id := range notificationIDs(sink.Accepted()) {
			if !slices.Contains(ids, id) {
				ids = append(ids, id)
			}
		}
		return len(ids) >= n
	})
	return ids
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
		pushed := sink.Await(9)
		if !slices.Equal(notificationIDs(pushed), published) {
			t.Errorf("the sink got %v of %v", notificationIDs(pushed), published)
		}
		if rest := consumer.Via(third).Read(sub.ID, "after="+pushed[6].Cursor).Items; len(rest) != 2 {
			t.Errorf("a cursor gave %d on another node", len(rest))
		}
		consumer.Via(third).Call("POST /v1/subscriptions/"+sub.ID+"/source-tokens", fmt.Sprintf(`{"cursor":%q}`, pushed[8].Cursor)).Must(http.StatusCreated)
		consumer.Settled(sub.ID)
		consumer.Call("POST /v1/subscriptions/"+sub.ID+"/replay", fmt.Sprintf(`{"from":%q}`, pushed[7].Cursor)).Must(http.StatusAccepted)
		sink.Await(10)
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

	each("purge", func(t *testing.T, owner, _ *routertest.Party, third *routertest.Router) {
		event := routertest.Event("unloading", "box")
		owner.Publish("cargo", event)
		owner.Via(third).Carry("/v1/channels/"+owner.ID+"/cargo/purge", `{"all":true}`)
		if again := owner.Publish("cargo", event)[0]; again.Duplicate {
			t.Error("an event that was purged is taken for a repeat")
		}
	})

	each("rule", func(t *testing.T, owner, _ *routertest.Party, third *routertest.Router) {
		sink := routertest.NewSink(t)
		owner.Call("POST /v1/rules", fmt.Sprintf(`{"name":"out","sources":["cargo"],"routes":[{"destinations":[{"name":"hook","webhook":{"url":%q}}]}]}`, sink.URL)).Must(http.StatusCreated)
		owner.Via(third).Publish("cargo", routertest.Event("unloading", "box"))
		sink.Await(1)
		routertest.Eventually(t, "the rule's count", func() bool {
			return routertest.As[wire.Rule](owner.Call("GET /v1/rules/out", "").Must(http.StatusOK)).Destinations[0].Forwarded == 1
		})
	})
}

// overlapWrites does what a holder does whose last save follows one that it gave up.
func overlapWrites(t *testing.T, b *broker.Broker) {
	leases, err := b.OpenLeases(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	lease, err := leases.Take(t.Context(), "test")
	if err != nil {
		t.Fatal(err)
	}
	progress := broker.NewProgress[int](lease, "counts")
	var saving sync.WaitGroup
	for i := range 8 {
		saving.Go(func() {
			if err := progress.Save(t.Context(), "count", &i); err != nil {
				t.Errorf("a save under a lease that nobody took gave %v", err)
			}
		})
	}
	saving.Wait()
	if _, err := leases.Take(t.Context(), "test"); err != nil {
		t.Fatal(err)
	}
	if err := progress.Save(t.Context(), "count", nil); !errors.Is(err, broker.ErrLeaseLost) {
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
		for range 3 {
			receipt := natsReceipts(t, requestNATS(t, owner.conn, "bdi.publish.cargo", `{"what":{"epcs":["box"]}}`))[0]
			push := nextNATS(t, pushes)
			if err := push.Respond(nil); err != nil || !bytes.Contains(push.Data, []byte(receipt.ID)) {
				t.Fatalf("the push is %s (%v)", push.Data, err)
			}
		}
		if stored := consumer.Read(sub.ID, "").Items; len(stored) != 3 {
			t.Errorf("three publishes stored %d", len(stored))
		}
		if err := overheard.Unsubscribe(); err != nil {
			t.Fatal(err)
		}

		callbacks := subscribeNATS(t, owner.conn, wire.JobSubject+".soon")
		owner.ask(wire.JobSubject, jobJSON("now", `"CallbackPath":"soon"`, fmt.Sprintf(`"DueDateUTC":%q`, time.Now().Format(time.RFC3339))), "Label", "CreateJob").must("")
		nextNATS(t, callbacks)

		owner.ask("bdi.router.services.register", fmt.Sprintf(`{"name":"tracking","allowed":[%q],"operations":[{"name":"status"}]}`, consumer.ID)).must("")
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
	home, published := holders(nodes[0]), []string(nil)
	// This client subscribes before the others restart, and they must still learn of it.
	listener := joinBus(t, nodes[0], "listener")
	pushes := subscribeNATS(t, listener.conn, listener.Granted(owner, "cargo", `{"type":"nats"}`).Sink.Subject)
	publish := func(node *routertest.Router) {
		id := owner.Via(node).Publish("cargo", routertest.Event("unloading", "box"))[0].ID
		published = append(published, id)
		// A node that stalls or meets an election as it hands over may leave repeats.
		for pushed := (notification.Notification{}); pushed.ID != id; {
			push := nextNATS(t, pushes)
			if err := json.Unmarshal(push.Data, &pushed); err != nil || push.Respond(nil) != nil || !slices.Contains(published, pushed.ID) {
				t.Fatalf("the push is %s, not %s", push.Data, id)
			}
		}
		if got := awaitFirsts(t, sink, len(published)); !slices.Equal(got, published) {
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
	if now := holders(nodes[2]); fmt.Sprint(now) != fmt.Sprint(home) {
		t.Errorf("the duties were at %v, and are now at %v", home, now)
	}

	nodes[1].Shutdown()
	nodes[2].Shutdown()
	routertest.Eventually(t, "the last node to know that it is alone", func() bool { return owner.Call("GET /readyz", "").Status == http.StatusServiceUnavailable })
	routertest.Eventually(t, "its lease to run out", func() bool { return owner.Call("GET /v1/channels", "").Status == http.StatusServiceUnavailable })
	refused := owner.Call("POST /v1/channels/owner/cargo/events", routertest.Event("unloading", "box")).Must(http.StatusServiceUnavailable, "cut off")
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
	sink.Await(len(nodes))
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
