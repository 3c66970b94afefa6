package federation_test

import (
	"bytes"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/bdi-router/bdi-router/api/client"
	"github.com/bdi-router/bdi-router/api/signedlog"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/router"
	"github.com/bdi-router/bdi-router/router/routertest"
)

func TestTheOwnerDecidesForTheConsumerAndItsSink(t *testing.T) {
	p, sink := newPair(t), routertest.NewSink(t)
	sub := p.forwarder.Subscribe(p.terminal, "container", sink.JSON(`"headers":{"X-Key":"hush"}`), `"purpose":"planning"`)
	if sub.Status != wire.Pending || sub.Owner != p.terminal.ID || sub.Channel != "container" || sub.Peer != "port" || sub.Secret == "" {
		t.Fatalf("the request gave %+v", sub)
	}
	seen := p.terminal.Subscription(sub.ID)
	if seen.Consumer != p.forwarder.ID || seen.Peer != "inland" || seen.Purpose != "planning" ||
		!reflect.DeepEqual(seen.Sink, wire.Sink{Type: wire.Webhook, URL: sink.URL}) {
		t.Fatalf("the owner sees %+v", seen)
	}
	if notice := string(p.terminal.Inbox("subscription.requested", sub.ID).Data.Content); !strings.Contains(notice, sink.URL) {
		t.Errorf("the owner was told %s", notice)
	}
	p.publish("early")
	p.terminal.Act(sub.ID, "approve")
	if notice := string(p.forwarder.Inbox("subscription.approved", sub.ID).Data.Content); !strings.Contains(notice, `"owner":"port.terminal","channel":"container"`) {
		t.Errorf("the consumer was told %s", notice)
	}
	first := p.publish("box")
	wantIDs(t, sink.Await(1), first)
	p.forwarder.Settled(sub.ID)

	moved := routertest.NewSink(t)
	p.forwarder.Call("PATCH /v1/subscriptions/"+sub.ID, `{"sink":`+moved.JSON()+`}`).Must(http.StatusOK, `"status":"pending"`)
	if seen := p.terminal.Subscription(sub.ID); seen.Status != wire.Pending || seen.Sink.URL != moved.URL {
		t.Fatalf("after the move the owner sees %+v", seen)
	}
	second := p.publish("box")
	p.terminal.Act(sub.ID, "approve")
	wantIDs(t, moved.Await(1), second)
	p.forwarder.Call("PATCH /v1/subscriptions/"+sub.ID, `{"ordering":"strict"}`).Must(http.StatusOK, `"status":"active"`)
	p.port.Party(p.forwarder.ID).Call("PATCH /v1/subscriptions/"+sub.ID, `{"sink":{"type":"pull"}}`).Must(http.StatusConflict, "change it there")

	p.terminal.Act(sub.ID, "pause", `"reason":"a dispute"`)
	p.forwarder.Inbox("subscription.paused", sub.ID)
	p.forwarder.Call("POST /v1/subscriptions/"+sub.ID+"/resume", "").Must(http.StatusForbidden, "held by the owner")
	wantIDs(t, p.forwarder.Read(sub.ID, "").Items)
	p.terminal.Act(sub.ID, "resume")
	p.forwarder.Inbox("subscription.resumed", sub.ID)
	p.terminal.Act(sub.ID, "terms", `"disclosure":"link"`)
	p.forwarder.Inbox("subscription.amended", sub.ID)
	p.publish("box")
	if got := moved.Await(2)[1]; got.Subject != "" || p.forwarder.Subscription(sub.ID).Disclosure != "link" {
		t.Errorf("under the narrower grant the sink got %+v", got)
	}

	refused := p.forwarder.Subscribe(p.terminal, "container", routertest.Pull)
	p.terminal.Act(refused.ID, "deny", `"reason":"one is enough"`)
	p.forwarder.Inbox("subscription.denied", refused.ID)
	p.forwarder.Call("GET /v1/subscriptions?channel=container&status=denied", "").Must(http.StatusOK, "one is enough")
}

func TestAMirrorShowsWhatTheGrantDoesAndOnlyToItsConsumer(t *testing.T) {
	p, sink := newPair(t), routertest.NewSink(t)
	id := p.granted(sink.JSON(), `"identifiers":["box"]`)
	local := p.port.Party("port.agent")
	same := local.Granted(p.terminal, "container", routertest.Pull, `"identifiers":["box"]`)
	p.publish("crate")
	p.publish("box", "crate")
	got, want := sink.Await(1)[0], local.Read(same.ID, "").Items[0]
	if err := client.VerifyOrigin(&got, id, keysOf(p.port)); err != nil {
		t.Error(err)
	}
	if client.VerifyOrigin(&got, id, keysOf(p.inland)) == nil || client.VerifyOrigin(&got, same.ID, keysOf(p.port)) == nil {
		t.Error("the seal holds for another router or subscription")
	}
	p.forwarder.Settled(id)
	p.inland.Restart()
	if stored := awaitRead(p.forwarder, id, 1)[0]; !reflect.DeepEqual(stored, got) {
		t.Errorf("pushed %+v, and after a restart read %+v", got, stored)
	}
	if got.Seal, got.SealPath, got.Cursor = "", "", want.Cursor; !reflect.DeepEqual(got, want) {
		t.Errorf("across the link came %+v, and beside it %+v", got, want)
	}
	p.forwarder.Call("GET /v1/subscriptions/"+id+"/identifiers", "").Must(http.StatusOK, `"box"`)
	p.terminal.Act(id, "identifiers", `"add":[{"id":"crate","from":"2020-01-01T00:00:00Z"}]`)
	if missed := sink.Await(2)[1]; missed.Subject != "crate" {
		t.Errorf("the added identifier brought %+v", missed)
	}

	// The consumer's router may well give out a token in the owner's name.
	poser, neighbour := p.inland.Party(p.terminal.ID), p.inland.Party("inland.neighbour")
	for _, party := range []*routertest.Party{poser, neighbour} {
		party.Call("GET /v1/subscriptions/"+id, "").Must(http.StatusNotFound)
		party.Call("GET /v1/subscriptions/"+id+"/notifications", "").Must(http.StatusNotFound)
		party.Call("GET "+p.channel+"/notifications", "").Must(http.StatusNotFound)
	}
	p.forwarder.Call("POST /v1/subscriptions/"+id+"/terms", "").Must(http.StatusForbidden)
	wantIDs(t, routertest.As[routertest.Page](poser.Call("GET "+poser.Channel("container")+"/notifications?after=earliest", "").Must(http.StatusOK)).Items)
}

func TestLargeNotificationsCrossWhole(t *testing.T) {
	p, sink := newPair(t), routertest.NewSink(t)
	p.inland.Restart(func(c *router.Config) { c.MaxRequest = 300 << 10 })
	var epcs []string
	for n := range 5000 {
		epcs = append(epcs, fmt.Sprintf("urn:example:parcel:%d", n))
	}
	id := p.granted(sink.JSON())
	p.forwarder.Call("PATCH /v1/subscriptions/"+id, `{"filters":[{"epcis":{"MATCH_anyEPC":["urn:example:parcel:4999"]}}]}`).Must(http.StatusOK)
	// Together they are more than the consumer's router takes in one request.
	large := func() string { return routertest.Event("loading", epcs...) }
	receipts := p.terminal.Publish("container", routertest.Document(large(), routertest.Event("loading", "other"), large(), large()))
	pushed := sink.Await(3)
	wantIDs(t, pushed, receipts[0].ID, receipts[2].ID, receipts[3].ID)
	whole := p.forwarder.Read(id, "").Items[0]
	if pushed[0].Data.What.Omitted == 0 || pushed[0].Seal != "" || len(whole.Data.What.EPCs) != len(epcs) {
		t.Errorf("the push omits %d, and a read gives %d", pushed[0].Data.What.Omitted, len(whole.Data.What.EPCs))
	}
	if err := client.VerifyOrigin(&whole, id, keysOf(p.port)); err != nil {
		t.Error(err)
	}
}

func TestWhatIsTooLargeForThePeerHoldsTheRestBackAndThenIsADeadLetter(t *testing.T) {
	p := newPair(t)
	p.port.Restart(func(c *router.Config) { c.FirstRetry, c.RetryFor = 10*time.Millisecond, 3*time.Minute })
	roomy := p.inland.Config.MaxRequest
	p.inland.Restart(func(c *router.Config) { c.MaxRequest = 20 << 10 })
	id := p.granted(routertest.Pull)
	large := routertest.Event("loading", strings.Fields(strings.Repeat("urn:example:parcel ", 2000))...)
	receipts := p.terminal.Publish("container", routertest.Document(routertest.Event("loading", "box"), large, routertest.Event("loading", "crate")))
	routertest.Eventually(t, "the large one to be retried alone", func() bool {
		d := p.terminal.Subscription(id).Delivery
		return d.Lag == 2 && len(d.Failures) > 1 && d.Failures[0].Notification == receipts[1].ID
	})
	wantIDs(t, p.forwarder.Read(id, "").Items, receipts[0].ID)

	p.pass(p.port.Config.RetryFor)
	wantIDs(t, awaitRead(p.forwarder, id, 2), receipts[0].ID, receipts[2].ID)
	p.terminal.Call("GET /v1/subscriptions/"+id+"/dead-letters", "").Must(http.StatusOK, receipts[1].ID)

	p.inland.Restart(func(c *router.Config) { c.MaxRequest = roomy })
	p.port.Party(p.forwarder.ID).Call("POST /v1/subscriptions/"+id+"/redrive", "{}").Must(http.StatusOK, `"redriven":1`)
	wantIDs(t, awaitRead(p.forwarder, id, 3), receipts[0].ID, receipts[2].ID, receipts[1].ID)
}

func TestHistoryFollowsTheGrant(t *testing.T) {
	p := newPair(t)
	early := p.publish("box")
	with := p.forwarder.Subscribe(p.terminal, "container", routertest.Pull, `"start":"earliest"`).ID
	without := p.forwarder.Subscribe(p.terminal, "container", routertest.Pull, `"start":"earliest"`).ID
	p.terminal.Act(with, "approve", `"history":true`)
	p.terminal.Act(without, "approve")
	late := p.publish("box")
	wantIDs(t, awaitRead(p.forwarder, with, 2), early, late)
	wantIDs(t, awaitRead(p.forwarder, without, 1), late)
}

func TestAPolicyAnswersAtOnce(t *testing.T) {
	p := newPair(t, `"policy":[{"when":"true","decision":"approve"}]`)
	if sub := p.forwarder.Subscribe(p.terminal, "container", routertest.Pull); sub.Status != wire.Active || sub.Grant == "" {
		t.Errorf("the request gave %+v", sub)
	}
}

func TestClosingCrossesWithItsLog(t *testing.T) {
	p, sink := newPair(t), routertest.NewSink(t)
	id := p.granted(sink.JSON())
	p.forwarder.Call("PATCH /v1/subscriptions/"+id, `{"filters":[{"exact":{"subject":"none"}}]}`).Must(http.StatusOK)
	p.publish("box")
	p.forwarder.Call("GET "+p.channel+"/log", "").Must(http.StatusConflict, "once its owner has closed it")
	p.terminal.Call("POST "+p.channel+"/close", `{"grace":"1m"}`).Must(http.StatusOK)
	if final := sink.Await(1)[0]; final.Label != "channel.closed" {
		t.Errorf("the sink got %+v", final)
	}
	p.pass(time.Minute)
	p.forwarder.Inbox("subscription.closed", id)
	log := p.forwarder.Call("GET "+p.channel+"/log", "").Must(http.StatusOK).Body
	if claims, err := signedlog.Verify(bytes.NewReader(log), keysOf(p.port)); err != nil || claims.Notifications != 2 || claims.Subject != p.forwarder.ID {
		t.Errorf("the log states %+v: %v", claims, err)
	}
	p.inland.Party("inland.neighbour").Call("GET "+p.channel+"/log", "").Must(http.StatusNotFound)
}

func TestInvitationsReachAPartyOnAPeer(t *testing.T) {
	p, sink := newPair(t), routertest.NewSink(t)
	invite := func(party string) string {
		return routertest.As[wire.Subscription](p.terminal.Call("POST "+p.channel+"/invitations", `{"party":"`+party+`","role":"carrier"}`).Must(http.StatusCreated)).ID
	}
	elsewhere, id, declined := invite("port.agent"), invite(p.forwarder.ID), invite(p.forwarder.ID)
	meanwhile := p.publish("box")
	p.forwarder.Inbox("subscription.invited", id)
	p.forwarder.Inbox("subscription.invited", declined)
	p.inland.Party("port.agent").Call("GET /v1/subscriptions/"+elsewhere, "").Must(http.StatusNotFound)

	if sub := p.forwarder.Act(id, "accept", `"sink":`+sink.JSON()); sub.Status != wire.Active || sub.Role != "carrier" || sub.Secret == "" {
		t.Fatalf("accepting gave %+v", sub)
	}
	p.terminal.Inbox("subscription.accepted", id)
	wantIDs(t, sink.Await(1), meanwhile)
	p.forwarder.Call("DELETE /v1/subscriptions/"+declined, "").Must(http.StatusNoContent)
	p.terminal.Inbox("subscription.cancelled", declined)
}

func TestPeersFollowARotationOfKeys(t *testing.T) {
	p := newPair(t)
	id := p.granted(routertest.Pull)
	for _, r := range []*routertest.Router{p.port, p.inland} {
		if _, err := r.API.Login.Keyring.Rotate(t.Context(), authz.Caller{Party: "operator"}); err != nil {
			t.Fatal(err)
		}
	}
	published := p.publish("box")
	wantIDs(t, awaitRead(p.forwarder, id, 1), published)
	p.forwarder.Call("GET /v1/peers", "").Must(http.StatusOK, string(bytes.TrimSpace(keysOf(p.port))))
	p.granted(routertest.Pull)
}

func TestRoutersSubscribedToEachOtherDeliverOnce(t *testing.T) {
	p, here, there := newPair(t), routertest.NewSink(t), routertest.NewSink(t)
	p.forwarder.Channel("container")
	down, up := p.granted(here.JSON()), p.terminal.Granted(p.forwarder, "container", there.JSON()).ID
	// Each second round would come behind an echo of the first.
	var fromPort, fromInland []string
	for round := 1; round <= 2; round++ {
		fromPort = append(fromPort, p.publish("box"))
		here.Await(round)
		fromInland = append(fromInland, p.forwarder.Publish("container", routertest.Event("loading", "box"))[0].ID)
		there.Await(round)
	}
	wantIDs(t, p.forwarder.Read(down, "").Items, fromPort...)
	wantIDs(t, p.terminal.Read(up, "").Items, fromInland...)
	wantIDs(t, here.Accepted(), fromPort...)
	wantIDs(t, there.Accepted(), fromInland...)
}

func TestWhatCrossedUnderAWiderGrantIsNotForwarded(t *testing.T) {
	p := newPair(t)
	id := p.granted(routertest.Pull)
	p.publish("before")
	awaitRead(p.forwarder, id, 1)
	p.terminal.Act(id, "terms", `"disclosure":"link"`, `"forward":true`)
	p.forwarder.Inbox("subscription.amended", id)
	out := p.forwarder.Channel("out")
	p.forwarder.Call("POST /v1/rules", `{"name":"on","start":"earliest","sources":[{"subscription":"`+id+`"}],"routes":[{"destinations":[{"channel":"out"}]}]}`).Must(http.StatusCreated)
	p.publish("after")
	if got := routertest.As[routertest.Page](p.forwarder.Call("GET "+out+"/notifications?wait=55", "")).Items; len(got) != 1 || got[0].Subject != "" {
		t.Errorf("the rule forwarded %+v", got)
	}
}
