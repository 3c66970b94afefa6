package acceptance

import (
	"crypto/rand"
	"encoding/xml"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/router"
	"github.com/bdi-router/bdi-router/router/routertest"
)

// busParty is a party with a stock NATS client.
type busParty struct {
	*routertest.Party
	t    *testing.T
	conn *nats.Conn
}

func joinBus(t *testing.T, r *routertest.Router, id string) *busParty {
	party := r.Party(id)
	return &busParty{Party: party, t: t, conn: connectNATS(t, r.Broker.URL(), party)}
}

type busReply struct {
	*nats.Msg
	t *testing.T
}

// ask sends a request; headers come in pairs of name and value.
func (p *busParty) ask(subject, body string, headers ...string) busReply {
	p.t.Helper()
	return busReply{requestNATS(p.t, p.conn, subject, body, headers...), p.t}
}

// begin sends a call whose answer is awaited later.
func (p *busParty) begin(subject, body string, headers ...string) (await func() busReply) {
	msg, callback := nats.NewMsg(subject), "replies."+rand.Text()
	msg.Header.Set("callbackQueue", callback)
	for msg.Data = []byte(body); len(headers) > 0; headers = headers[2:] {
		msg.Header.Set(headers[0], headers[1])
	}
	answers := subscribeNATS(p.t, p.conn, callback)
	if err := p.conn.PublishMsg(msg); err != nil {
		p.t.Fatal(err)
	}
	return func() busReply { return busReply{nextNATS(p.t, answers), p.t} }
}

// must fails the test unless the reply has this error code, "" for none, and holds each text.
func (r busReply) must(code string, texts ...string) busReply {
	r.t.Helper()
	if r.Header.Get(micro.ErrorCodeHeader) != code || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(string(r.Data), text) }) {
		r.t.Fatalf("got %v %.1000s\nwant code %q and %q", r.Header, r.Data, code, texts)
	}
	return r
}

func busAnswer[T any](r busReply) (v T) {
	r.t.Helper()
	if err := json.Unmarshal(r.must("").Data, &v); err != nil {
		r.t.Fatalf("%v in %.1000s", err, r.Data)
	}
	return v
}

func (p *busParty) services() map[string]wire.Service {
	p.t.Helper()
	byName := map[string]wire.Service{}
	for _, service := range busAnswer[wire.List[wire.Service]](p.ask("controlQueue", "")).Items {
		byName[service.Name] = service
	}
	return byName
}

func TestTheControlQueueListsEveryUseCaseThatWorksThere(t *testing.T) {
	t.Parallel()
	r := routertest.Start(t)
	p := joinBus(t, r, "terminal")
	services, routes := p.services(), map[string]bool{}
	for _, name := range []string{"channels", "subscriptions", "notification", "authentication", "jobs", "operations"} {
		if len(services[name].Operations) == 0 {
			t.Errorf("there is no service %s", name)
		}
	}
	for _, service := range services {
		for _, op := range service.Operations {
			routes[op.Route] = true
			// With nothing in it, a call is answered by its use case or told what it lacks.
			reply := p.ask(op.Queue, "", "operation", op.URI)
			if code := reply.Header.Get(micro.ErrorCodeHeader); code == "500" || strings.Contains(string(reply.Data), "controlQueue lists") {
				t.Errorf("%s: %s", op.Queue, reply.Data)
			}
		}
	}
	for _, u := range r.API.UseCases {
		if _, op := u.AsOperation(); !routes[u.Route] {
			p.ask(op.Queue, "").must("403", "use "+u.Route)
		}
	}
	if routes["GET /v1/parties"] || routes["POST /oauth/token"] || !routes["POST /v1/subscriptions/{id}/approve"] {
		t.Errorf("the routes on the bus are %v", routes)
	}
}

func TestTheWholeStoryOverPlainNATSRequests(t *testing.T) {
	t.Parallel()
	r := routertest.Start(t)
	owner, consumer := joinBus(t, r, "terminal"), joinBus(t, r, "carrier")
	owner.ask("bdi.router.authentication.whoami", "").must("", `{"party":"terminal"}`)
	owner.ask("bdi.router.channels.create", `{"name":"cargo","linkTemplate":"https://source.example/{id}"}`).must("")
	id := busAnswer[wire.Subscription](consumer.ask("bdi.router.subscriptions.create", `{"owner":"terminal","channel":"cargo","sink":{"type":"pull"}}`)).ID
	consumer.ask("bdi.router.subscriptions.approve", `{"id":"`+id+`"}`).must("403")
	owner.ask("bdi.router.subscriptions.approve", `{"id":"`+id+`","identifiers":["box"]}`).must("", `"status":"active"`)

	polled := consumer.begin("bdi.router.notification.read", `{"id":"`+id+`","wait":55}`, "CORRELATIONID", "poll 1")
	owner.ask("bdi.router.notification.publish", routertest.Event("loading", "crate"), "bdi-name", "cargo").must("")
	owner.ask("bdi.router.notification.publish", routertest.Event("loading", "box"), "Bdi-Name", "cargo").must("")
	reply := polled()
	page := busAnswer[routertest.Page](reply)
	if len(page.Items) != 1 || page.Items[0].Subject != "box" || reply.Header.Get("correlationId") != "poll 1" {
		t.Fatalf("the poll got %v %s", reply.Header, reply.Data)
	}
	token := busAnswer[map[string]any](consumer.ask("bdi.router.sources.token", `{"cursor":"`+page.Items[0].Cursor+`"}`, "Bdi-Id", id))["access_token"]
	owner.ask("bdi.router.sources.introspect", fmt.Sprintf(`{"token":%q}`, token)).must("", `"active":true`)

	owner.ask("bdi.router.subscriptions.revoke", "", "Bdi-Id", id).must("", `"status":"revoked"`)
	consumer.ask("bdi.router.notification.read", "", "Bdi-Id", id).must("403")
	routertest.Eventually(t, "the revocation in a download", func() bool {
		return strings.Contains(string(owner.ask("bdi.router.audit.export", `{"format":"csv"}`).must("").Data), "subscription.revoked")
	})
	if reply := owner.ask("bdi.router.channels.delete", `{"name":"cargo","recursive":true}`).must(""); len(reply.Data) > 0 {
		t.Errorf("a deletion answered %s", reply.Data)
	}
	owner.Call("GET /v1/channels/terminal/cargo", "").Must(404)
}

func TestTheRoutersServicesSpeakXML(t *testing.T) {
	t.Parallel()
	p := joinBus(t, routertest.Start(t), "terminal")
	inXML := []string{"requestPayloadFormat", "xml"}
	p.ask("bdi.router.channels.create", "\ufeff<request><name>2027</name><linkTemplate>https://source.example/{id}?a&amp;b</linkTemplate></request>", inXML...).
		must("", "<name>2027</name>", "?a&amp;b")
	p.ask("bdi.router.channels.change", `<r><name>2027</name><listed>true</listed></r>`, "requestPayloadFormat", "XML", "responsePayload", "json").must("", `"listed":true`)
	p.ask("bdi.router.notification.publish", `<ObjectEvent><eventTime>2027-01-02T08:00:00Z</eventTime><eventTimeZoneOffset>+00:00</eventTimeZoneOffset>`+
		`<epcList><epc>urn:epc:id:bic:CSQU3054383</epc></epcList><action>OBSERVE</action></ObjectEvent>`, append(inXML, "Bdi-Name", "2027")...).must("", `<notifications type="array">`)

	var page struct {
		EPCs []string `xml:"items>item>data>what>epcs>item"`
	}
	reply := p.ask("bdi.router.notification.history", `<r><name>2027</name><limit>1</limit></r>`, inXML...).must("")
	if err := xml.Unmarshal(reply.Data, &page); err != nil || !slices.Equal(page.EPCs, []string{"urn:epc:id:bic:CSQU3054383"}) || reply.Header.Get("responsePayload") != "xml" {
		t.Errorf("the history is %v %s: %v", reply.Header, reply.Data, err)
	}
	p.ask("controlQueue", "", "responsePayload", "xml").must("", "<queue>bdi.router.channels.create</queue>")
	p.ask("bdi.router.channels.create", `<r><name>a</name><lsted>true</lsted></r>`, inXML...).must("400", "<problem", "<field>lsted</field>")
}

func TestABadCallIsRefusedWithItsCauseAndNotCarriedOut(t *testing.T) {
	t.Parallel()
	p := joinBus(t, routertest.Start(t, func(c *router.Config) { c.MaxRequest = 1000 }), "terminal")
	const create, cargo = "bdi.router.channels.create", `{"name":"cargo"}`
	p.ask("bdi.router.channels.make", cargo).must("404", "controlQueue lists")
	p.ask(create, cargo, "operation", "urn:bdi:router:channels:delete").must("400", "urn:bdi:router:channels:create")
	p.ask(create, cargo, "requestPayloadFormat", "rdfxml").must("415", "requestPayloadFormat", "[json xml]")
	p.ask(create, cargo, "responsePayload", "yaml").must("415", "responsePayload")
	p.ask(create, cargo, "Bdi-Timeout", "5").must("400", "Bdi-Timeout")
	p.ask(create, cargo, "correlationId", strings.Repeat("x", 257)).must("400", "correlationId")
	p.ask(create, cargo+strings.Repeat(" ", 1000)).must("413")
	p.ask(create, `{"name":`).must("400", "not valid JSON")
	for _, callback := range []string{
		"bdi.publish.cargo", "bdi.serve.tracking.status", "bdi.notify.1", "controlQueue", "job-notification-topic", "job-notification-topic.daily",
		"$SYS.REQ.ACCOUNT.PING.CONNZ", "$SRV.PING", "a b", "a.*", ">", "a..b", "é", strings.Repeat("a", 513),
	} {
		p.ask(create, cargo, "callbackQueue", callback).must("400", `"field":"callbackQueue"`)
	}
	if err := p.conn.PublishRequest(create, "bdi.serve.tracking.status", []byte(cargo)); err != nil {
		t.Fatal(err)
	}
	p.ask("bdi.router.channels.get", "").must("400", "Bdi-name")
	p.ask("bdi.router.channels.get", `{"nam":"cargo"}`).must("400", "use owner, name")
	p.ask("bdi.router.channels.get", `{"name":["cargo"]}`).must("400", "a string")
	p.ask("bdi.router.channels.get", `["cargo"]`).must("400", "an object")
	p.ask("bdi.router.channels.list", `{"limit":-1}`).must("400", "limit")
	p.ask(create, cargo).must("")
}

func TestLongPollsAreBoundedAndHoldUpNoOtherCall(t *testing.T) {
	t.Parallel()
	p := joinBus(t, routertest.Start(t, func(c *router.Config) { c.PartyCalls = 2 }), "terminal")
	p.Channel("cargo")
	const history, poll = "bdi.router.notification.history", `{"name":"cargo","wait":55}`
	p.ask(history, poll, "Bdi-Timeout", "20ms").must("504")
	first, second := p.begin(history, poll), p.begin(history, poll)
	p.ask(history, poll).must("429", "2 calls")
	p.ask("bdi.router.notification.publish", routertest.Event("loading", "box"), "Bdi-Name", "cargo").must("")
	first().must("", "box")
	second().must("", "box")
	p.ask(history, poll).must("", "box")
}
