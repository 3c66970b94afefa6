package acceptance

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/router"
	"github.com/bdi-router/bdi-router/router/due/duetest"
	"github.com/bdi-router/bdi-router/router/federation"
	"github.com/bdi-router/bdi-router/router/routertest"
)

var writeSet = flag.String("write-set", "", "write the stored set of this name, such as format-1")

const (
	storedCargo = "/v1/channels/terminal/cargo"
	storedEvent = `{"type":"ObjectEvent","eventID":"urn:example:first","eventTime":"2021-03-01T08:15:00+01:00","eventTimeZoneOffset":"+01:00",
		"action":"OBSERVE","bizStep":"unloading","disposition":"in_transit","epcList":["CSQU3054383","MSKU9070323"],
		"readPoint":{"id":"urn:epc:id:sgln:8712345.00001.12"},"bizTransactionList":[{"type":"bol","bizTransaction":"urn:example:bol-7"}]}`
)

// storedStory leaves every kind of record in a router.
type storedStory struct {
	storedRouter
	operator, terminal, forwarder *routertest.Party
}

// The story is always played, so that it still works when a set is wanted.
func TestStoredSetIsWritten(t *testing.T) {
	link := routertest.NewLink(t)
	s := &storedStory{storedRouter: storedRouter{
		Router: routertest.Start(t, storedSettings(storedSince, link.URL)), t: t,
		storedAccount: storedAccount{Tokens: map[string]string{}, Values: map[string]string{}},
	}}
	s.enrol()
	s.cutAndRestore()
	s.channelsAndRecords()
	s.stages()
	s.deliveries()
	s.federate(link)
	s.work()
	s.forwarder.Inbox("subscription.expired", s.Values["expired"])
	s.forwarder.Inbox("subscription.closed", s.Values["closed"])
	s.Restart(fullTrail)
	s.Values["untold"] = s.forwarder.Subscribe(s.terminal, "sealed", routertest.Pull).ID
	s.terminal.Inbox("subscription.requested", s.Values["untold"])
	s.account()

	path := t.TempDir() + "/set.zip"
	if *writeSet != "" {
		path = storedSets + *writeSet + ".zip"
	}
	if err := s.pack(path); err != nil {
		t.Fatal(err)
	}
}

func (s *storedStory) enrol() {
	s.assertIdentity().Must(http.StatusOK)
	s.Restart(func(c *router.Config) { c.Registers = router.Defaults().Registers })
	s.Tokens["operator"] = s.Operator("operator").Token
	for _, id := range []string{"terminal", "forwarder", "carrier", "depot", "rival", "suspended", "robbed", "quay"} {
		s.Tokens[id] = s.Party(id).Token
	}
	s.operator, s.terminal, s.forwarder = s.as("operator"), s.as("terminal"), s.as("forwarder")
	s.Values["client secret"], s.Values["revoked token"] = registerParty(s.operator, "carrier"), s.Party("carrier").Token
	s.operator.Call("POST /v1/tokens/revoke", fmt.Sprintf(`{"token":%q}`, s.Values["revoked token"])).Must(http.StatusNoContent)
	s.operator.Call("POST /v1/tokens/revoke", `{"party":"robbed","all":true}`).Must(http.StatusNoContent)
	s.operator.Call("PUT /v1/parties/terminal/aliases/quay", "").Must(http.StatusOK)
	s.operator.Call("POST /v1/parties/suspended/suspend", "").Must(http.StatusOK)
	s.operator.Call("POST /v1/console-links", `{"party":"terminal"}`).Must(http.StatusCreated)
	s.operator.Call("POST /v1/keys", "").Must(http.StatusCreated)
}

// cutAndRestore gives the log a cut and a second epoch, and leaves the depot unconfirmed.
func (s *storedStory) cutAndRestore() {
	depot := s.as("depot")
	depot.Channel("yard")
	depot.Publish("yard", routertest.Event("storing", boxX))
	s.Clock.Move(time.Minute)
	s.operator.Carry("/v1/operations/purge-log", fmt.Sprintf(`{"before":%q}`, s.Clock.Now().Format(time.RFC3339)))
	s.Values["suspended"] = s.forwarder.Granted(depot, "yard", routertest.Pull, `"identifiers":["`+boxX+`"]`).ID
	depot.Publish("yard", routertest.Event("loading", boxX))
	archive := s.t.TempDir() + "/archive"
	if err := os.WriteFile(archive, s.operator.Download(s.operator.Carry("/v1/operations/backup", "")), 0o600); err != nil {
		s.t.Fatal(err)
	}
	restoreBackup(s.t, s.Router, archive)
}

func (s *storedStory) channelsAndRecords() {
	s.terminal.Channel("cargo", `"listed":true,"description":"Moves on the quay","include":["bizTransactionList"],"placeBy":"bizStep"`,
		`"policy":[{"when":"consumer == 'rival'","decision":"approve","validFor":"240h"}]`)
	s.terminal.Channel("sealed", `"disclosure":"full"`)
	s.terminal.Channel("cargo.private", `"isolated":true`)
	s.terminal.Channel("copies")
	s.Values["publish key"] = routertest.As[wire.PublishKey](s.terminal.Call("POST "+storedCargo+"/publish-key", "").Must(http.StatusCreated)).Key
	s.terminal.Call("POST "+storedCargo+"/publishers", `{"party":"carrier"}`).Must(http.StatusCreated)
	s.terminal.Call("POST /v1/rules", `{"name":"copy","sources":["cargo"],"routes":[{"destinations":[{"channel":"copies"}]}]}`).Must(http.StatusCreated)

	s.Values["first"] = s.terminal.Publish("cargo", storedEvent)[0].ID
	s.terminal.Publish("cargo.private", `{"label":"inspected","what":{"epcs":["`+boxX+`"]}}`)
	s.terminal.Publish("sealed", storedEvent)
	s.as("carrier").Call("POST "+storedCargo+"/events", `{"label":"arrived","link":"https://carrier.example/1"}`).Must(http.StatusAccepted)
	s.terminal.Publish("cargo", `[{"metadata":{"eventID":"a","eventCreatedDateTime":"2021-03-01T07:00:00Z","eventType":"EQUIPMENT"},"payload":{
		"eventClassifierCode":"EST","eventDateTime":"2021-03-02T08:00:00Z","equipmentEventTypeCode":"GTIN","equipmentReference":"CSQU3054383"}},
		{"metadata":{"eventID":"b","eventCreatedDateTime":"2021-03-01T08:00:00Z","eventType":"EQUIPMENT","retractedEventID":"a"}}]`)
	s.Values["capture"] = s.terminal.Call("POST "+storedCargo+"/capture", routertest.Document(routertest.Event("loading", boxY), timelessEvent),
		"GS1-Capture-Error-Behaviour", "proceed").Must(http.StatusAccepted).Header.Get("Location")

	purged := s.terminal.Channel("purged")
	s.terminal.Publish("purged", routertest.Event("loading", boxZ))
	s.terminal.Carry(purged+"/purge", `{"all":true}`)
}

// stages names each subscription after its status.
func (s *storedStory) stages() {
	v, terminal, forwarder := s.Values, s.terminal, s.forwarder
	v["pending"] = forwarder.Subscribe(terminal, "cargo", routertest.Pull, `"purpose":"import","filters":[{"exact":{"subject":"`+boxX+`"}}]`).ID
	v["invited"] = routertest.As[wire.Subscription](terminal.Call("POST "+storedCargo+"/invitations",
		`{"party":"forwarder","role":"agent","publish":true}`).Must(http.StatusCreated)).ID
	v["denied"] = terminal.Act(forwarder.Subscribe(terminal, "copies", routertest.Pull).ID, "deny", `"reason":"not yours"`).ID
	v["revoked"] = terminal.Act(s.as("rival").Subscribe(terminal, "cargo", routertest.Pull).ID, "revoke", `"reason":"enough"`).ID
	v["expired"] = forwarder.Granted(terminal, "sealed", routertest.Pull, `"expiresAt":`+asJSON(s.Clock.Now().Add(time.Hour))).ID

	v["active"] = forwarder.Subscribe(terminal, "cargo", routertest.Pull, `"start":"earliest"`).ID
	terminal.Act(v["active"], "approve", `"history":true,"identifiers":[{"id":"`+boxX+`","until":"2030-01-01T00:00:00Z"},"`+boxZ+`"]`)
	terminal.Call("POST "+subscriptionAt(v["active"])+"/identifiers", `{"add":[{"id":"`+boxY+`","from":"2021-01-01T00:00:00Z"}],"remove":["`+boxZ+`"]}`).Must(http.StatusOK)

	order := terminal.Channel("order")
	v["closed"] = forwarder.Granted(terminal, "order", routertest.Pull).ID
	terminal.Publish("order", routertest.Event("shipping", boxX))
	terminal.Call("POST "+order+"/close", `{"grace":"1h"}`).Must(http.StatusOK)
	terminal.Call("POST "+terminal.Channel("closing")+"/close", `{"grace":"240h"}`).Must(http.StatusOK)
}

// deliveries leaves a dead letter, a parked notification and a replay, and a
// backlog for a webhook. That is paused, since its port may be another's one day.
func (s *storedStory) deliveries() {
	v, terminal, forwarder := s.Values, s.terminal, s.forwarder
	terminal.Channel("pushed")
	hook := forwarder.Granted(terminal, "pushed", routertest.NewSink(s.t).JSON(`"headers":{"X-Test":"stored"}`))
	v["paused"], v["webhook secret"] = forwarder.Act(hook.ID, "pause").ID, hook.Secret
	v["failing"] = forwarder.Granted(terminal, "pushed", `{"type":"nats"}`).ID
	v["replaying"] = forwarder.Granted(terminal, "pushed", `{"type":"nats"}`).ID
	refusing, conn := routertest.NewSink(s.t), connectNATS(s.t, s.Broker.URL(), forwarder)
	refusing.Answer(routertest.Always(http.StatusInternalServerError))
	relayPushes(s.t, conn, "bdi.notify."+v["failing"], refusing)
	relayPushes(s.t, conn, "bdi.notify."+v["replaying"], routertest.NewSink(s.t))

	v["dead"] = terminal.Publish("pushed", routertest.Event("loading", boxX))[0].ID
	forwarder.Settled(v["replaying"])
	awaitDeadLetters(s.t, s.Router, forwarder, 1, v["failing"])
	v["parked"] = terminal.Publish("pushed", routertest.Event("loading", boxY))[0].ID
	routertest.Eventually(s.t, "a retry to wait", func() bool { return forwarder.Subscription(v["failing"]).Delivery.Retrying == 1 })
	forwarder.Settled(v["replaying"])
	conn.Close()
	forwarder.Act(v["replaying"], "pause")
	forwarder.Call("POST "+subscriptionAt(v["replaying"])+"/replay", `{"from":"earliest"}`).Must(http.StatusAccepted)
}

// federate leaves a subscription each way, with a peer that then goes away.
func (s *storedStory) federate(link *routertest.Link) {
	inland := routertest.Start(s.t, func(c *router.Config) {
		c.Clock.(*duetest.Clock).Set(s.Clock.Now())
		c.Peers = []federation.PeerConfig{{Name: "port", URL: s.url(), Parties: []string{"terminal", "forwarder"}}}
	})
	link.Lead(inland.URL)
	barge := inland.Party("inland.barge")
	barge.Channel("voyage")
	carry := func(owner, consumer *routertest.Party, channel string) string {
		id := consumer.Granted(owner, channel, routertest.Pull).ID
		s.await(consumer, subscriptionAt(id), `"status":"active"`)
		owner.Publish(channel, routertest.Event("departing", boxZ))
		routertest.Eventually(s.t, "a notification to cross", func() bool { return len(consumer.Read(id, "").Items) == 1 })
		return id
	}
	s.Values["mirror"], s.Values["via"] = carry(barge, s.forwarder, "voyage"), carry(s.terminal, barge, "sealed")
	s.terminal.Settled(s.Values["via"])
	link.Cut()
	inland.Shutdown()
}

func (s *storedStory) work() {
	v, terminal := s.Values, s.terminal
	terminal.Call("POST /v1/services", `{"name":"tracking","operations":[{"name":"eta","queue":"slow"}],"allowed":["forwarder"]}`).Must(http.StatusCreated)
	terminal.Call("POST /v1/jobs", `{"Id":"done","Name":"once","DueDateUTC":"2021-01-01T00:00:00","Content":{"order":17}}`).Must(http.StatusCreated)
	terminal.Call("POST /v1/jobs", `{"Id":"monthly","Name":"report","ScheduleCRONUTC":"0 6 5 * *","TimeZone":"Europe/Amsterdam"}`).Must(http.StatusCreated)
	v["export"] = terminal.Carry("/v1/channels/terminal/sealed/export", "").Result
	v["import"] = terminal.Submit("/v1/channels/terminal/copies/import?startAfter=2021-03-04T00:00:00Z", `{"label":"imported"}`).ID
	s.await(terminal, "/v1/jobs/done", `"done"`)
	s.await(terminal, "/v1/channels/terminal/copies/notifications", boxY)
}

// account asks about all that is stored. The texts prove that each kind of record is there.
func (s *storedStory) account() {
	ask := func(party, path string, texts ...string) {
		s.Answers = append(s.Answers, storedAnswer{party, path, s.as(party).Call("GET "+path, "").Must(http.StatusOK, texts...).Body})
	}
	for _, status := range []string{"pending", "invited", "active", "paused", "suspended", "denied", "expired", "closed"} {
		ask("forwarder", subscriptionAt(s.Values[status]), `"status":"`+status+`"`)
	}
	ask("rival", subscriptionAt(s.Values["revoked"]), `"status":"revoked"`)
	ask("forwarder", subscriptionAt(s.Values["failing"]), `"retrying":1,"deadLetters":1`)
	ask("forwarder", subscriptionAt(s.Values["failing"])+"/dead-letters", s.Values["dead"])
	ask("forwarder", subscriptionAt(s.Values["replaying"]), `"replays":1`)
	ask("forwarder", subscriptionAt(s.Values["active"])+"/identifiers", boxX, boxY)
	ask("forwarder", subscriptionAt(s.Values["active"])+"/notifications", boxX, boxY)
	ask("forwarder", subscriptionAt(s.Values["mirror"]), `"peer"`)
	ask("forwarder", subscriptionAt(s.Values["mirror"])+"/notifications", "inland.barge")
	ask("forwarder", "/v1/channels/forwarder/_inbox/notifications", "delivery.deadLetters")
	ask("forwarder", "/v1/services/terminal/tracking", "slow")
	ask("terminal", subscriptionAt(s.Values["via"]), `"peer"`)
	ask("terminal", "/v1/channels", "Moves on the quay")
	ask("terminal", storedCargo, `"policy"`)
	ask("terminal", storedCargo+"/publishers", "carrier")
	ask("terminal", storedCargo+"/notifications", s.Values["first"], "bol-7", "arrived", "inspected", "errorDeclaration")
	ask("terminal", "/v1/channels/terminal/sealed/notifications", `"content"`)
	ask("terminal", "/v1/channels/terminal/copies/notifications", "origin")
	ask("terminal", "/v1/channels/terminal/order/notifications", "channel.closed")
	ask("terminal", "/v1/channels/terminal/purged/notifications", `"items":[]`)
	ask("terminal", "/v1/channels/terminal/_jobs/notifications", `"order":17`)
	ask("terminal", s.Values["capture"], "left out")
	ask("terminal", "/v1/jobs", "Europe/Amsterdam")
	ask("terminal", "/v1/jobs/done/history", "published")
	ask("terminal", "/v1/rules/copy", "copies")
	ask("terminal", "/v1/audit", "subscription.revoked")
	ask("depot", "/v1/channels/depot/yard/notifications", "loading")
	ask("operator", "/v1/operations", "sleeping", "succeeded", "failed", "purge-log", "restore")
	ask("operator", "/v1/parties", "quay", "suspended")
	ask("operator", "/v1/keys")
	ask("operator", "/.well-known/jwks.json")
	ask("operator", "/v1/audit?router=true", "router.restored")
}
