package acceptance

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/router"
	"github.com/bdi-router/bdi-router/router/routertest"
)

const (
	trackingPath = "/v1/services/terminal.nl/tracking"
	statusQueue  = "bdi.call.terminal/nl.tracking.status"
	statusServed = "bdi.serve.tracking.status"
	statusURI    = "urn:bdi:service:terminal.nl:tracking:status"
)

// startTracking starts a router on which an owner has a service that a caller may use.
func startTracking(t *testing.T, change ...func(*router.Config)) (r *routertest.Router, owner, caller *busParty) {
	r = routertest.Start(t, change...)
	owner, caller = joinBus(t, r, "terminal.nl"), joinBus(t, r, "carrier")
	owner.ask("bdi.router.services.register", `{"name":"tracking","formats":["json","rdfxml"],"allowed":["carrier","rival"],
		"operations":[{"name":"status"},{"name":"eta","queue":"slow"},{"name":"route","queue":"slow"}]}`).must("")
	return r, owner, caller
}

// serveStatus starts a stock micro service, which answers with its name, the caller and the payload.
func (p *busParty) serveStatus(name string) {
	_, err := micro.AddService(p.conn, micro.Config{Name: "tracking", Version: "1.0.0", Endpoint: &micro.EndpointConfig{
		Subject: statusServed,
		Handler: micro.HandlerFunc(func(call micro.Request) {
			_ = call.Respond([]byte(name + " " + call.Headers().Get("Bdi-Caller") + " " + string(call.Data())))
		}),
	}})
	if err := errors.Join(err, p.conn.Flush()); err != nil {
		p.t.Fatal(err)
	}
}

func (p *busParty) respond(call, reply *nats.Msg) {
	if err := call.RespondMsg(reply); err != nil {
		p.t.Fatal(err)
	}
}

func TestARelayedCallCarriesTheCallerAndLeavesNoTrace(t *testing.T) {
	t.Parallel()
	r, owner, caller := startTracking(t)
	calls := subscribeNATS(t, owner.conn, statusServed)
	const secret = "trade-secret"
	question, answer := "\ufeff<rdf:RDF>\r\n"+secret+"\xff", "<no> "+secret
	await := caller.begin(statusQueue, question, "Operation", statusURI, "correlationid", secret, "RequestPayloadFormat", "rdfxml", "responsepayload", "json",
		"traceparent", "kept", "Bdi-Caller", "rival", "bdi-caller", "rival", "BDI-OTHER", "x", "nats-msg-id", "1", "Nats-Request-Info", "{}", "Status", "503")

	call := nextNATS(t, calls)
	timeout := call.Header.Get("Bdi-Timeout")
	want := nats.Header{
		"Bdi-Caller": {"carrier"}, "operation": {statusURI}, "correlationId": {secret}, "Bdi-Timeout": {timeout},
		"requestPayloadFormat": {"rdfxml"}, "responsePayload": {"json"}, "traceparent": {"kept"},
	}
	if !reflect.DeepEqual(call.Header, want) || string(call.Data) != question || !strings.HasSuffix(timeout, "ms") {
		t.Errorf("the instance got %v %q", call.Header, call.Data)
	}
	owner.respond(call, &nats.Msg{Data: []byte(answer), Header: nats.Header{
		"Nats-Service-Error": {"no such box"}, "nats-service-error-code": {"404"}, "Etag": {"7"},
		"Bdi-Moved": {"elsewhere"}, "Nats-Rollup": {"all"}, "CorrelationID": {"another"},
	}})
	reply := await()
	want = nats.Header{"Nats-Service-Error": {"no such box"}, "Nats-Service-Error-Code": {"404"}, "Etag": {"7"}, "correlationId": {secret}, "responsePayload": {"json"}}
	if !reflect.DeepEqual(reply.Header, want) || string(reply.Data) != answer {
		t.Errorf("the caller got %v %q", reply.Header, reply.Data)
	}

	r.Shutdown()
	kept := []byte(r.Log())
	err := filepath.WalkDir(r.Config.Data, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path)
		kept = append(kept, content...)
		return err
	})
	if err != nil || bytes.Contains(kept, []byte(secret)) || !bytes.Contains(kept, []byte("tracking")) {
		t.Errorf("the log and data folder should hold the service and nothing of the call: %v", err)
	}
}

func TestToOtherPartiesAServiceDoesNotExist(t *testing.T) {
	t.Parallel()
	r, owner, caller := startTracking(t)
	owner.serveStatus("one")
	stranger := joinBus(t, r, "stranger")
	seen, own := caller.services()["tracking"], owner.services()["tracking"]
	if op := seen.Operations[0]; op.Queue != statusQueue || op.URI != statusURI || !op.Live || seen.Operations[1].Live || op.ServedOn != "" || seen.Allowed != nil {
		t.Errorf("the caller sees %+v", seen)
	}
	if own.Operations[0].ServedOn != statusServed || len(own.Allowed) != 2 {
		t.Errorf("the owner sees %+v", own)
	}
	if _, listed := stranger.services()["tracking"]; listed {
		t.Error("a stranger sees the service")
	}
	caller.ask(statusQueue, "box").must("", "one carrier box")
	owner.ask(statusQueue, "box").must("", "one terminal.nl box")
	hidden := stranger.ask(statusQueue, "", "requestPayloadFormat", "yaml").must("404")
	owner.Call("GET /v1/audit?label=call.refused", "").Must(200, `"by":"stranger"`, `"service":"tracking"`)

	owner.Call("DELETE "+trackingPath, "").Must(204)
	if absent := stranger.ask(statusQueue, "", "requestPayloadFormat", "yaml"); !bytes.Equal(absent.Data, hidden.Data) {
		t.Errorf("a hidden service gives %s, and an absent one %s", hidden.Data, absent.Data)
	}
	caller.ask(statusQueue, "").must("404")
}

func TestAnOperatorSeesEveryServiceByNameAndNoMore(t *testing.T) {
	t.Parallel()
	r, owner, caller := startTracking(t)
	caller.ask("bdi.router.services.register", `{"name":"slots","description":"ours","operations":[{"name":"book"}]}`).must("")
	owner.serveStatus("one")
	operator := r.Operator("operator")
	operator.Call("GET /v1/bus", "").Must(200,
		`[{"name":"slots","owner":"carrier","live":false},{"name":"tracking","owner":"terminal.nl","live":true}]`)
	next := routertest.As[wire.List[wire.ServiceSummary]](operator.Call("GET /v1/bus?limit=1", "").Must(200)).Next
	operator.Call("GET /v1/bus?after="+next, "").Must(200, `[{"name":"tracking"`)
	operator.Call("GET "+trackingPath, "").Must(404)
}

func TestARemovedPermissionStopsEvenTheReplyUnderWay(t *testing.T) {
	t.Parallel()
	_, owner, caller := startTracking(t)
	calls := subscribeNATS(t, owner.conn, statusServed)
	await := caller.begin(statusQueue, "")
	call := nextNATS(t, calls)
	owner.ask("bdi.router.services.disallow", `{"service":"tracking","party":"carier"}`).must("404", "does not allow")
	owner.ask("bdi.router.services.disallow", `{"service":"tracking","party":"carrier"}`).must("", `"allowed":["rival"]`)
	caller.ask(statusQueue, "").must("404")
	owner.respond(call, &nats.Msg{Data: []byte("late")})
	await().must("404")
	owner.Call("GET /v1/audit?label=service.", "").Must(200, "allowed: carrier, rival", "no longer allowed: carrier")
}

func TestSuspensionsAliasesAndRestartsApplyToServices(t *testing.T) {
	t.Parallel()
	r, owner, caller := startTracking(t)
	operator := r.Operator("operator")
	operator.Call("PUT /v1/parties/shipper/aliases/terminal.nl", "").Must(409, "services")
	operator.Call("PUT /v1/parties/shipper/aliases/rival", "").Must(409, "services")
	operator.Call("PUT /v1/parties/shipper/aliases/shipper.eori", "").Must(200)
	owner.Call("PATCH "+trackingPath, `{"allowed":["shipper.eori","carrier","shipper"]}`).Must(200, `"allowed":["carrier","shipper"]`)

	operator.Call("POST /v1/parties/terminal.nl/suspend", "").Must(200)
	caller.ask(statusQueue, "").must("404")
	operator.Call("POST /v1/parties/terminal.nl/reinstate", "").Must(200)

	r.Restart()
	shipper := joinBus(t, r, "shipper.eori")
	shipper.ask(statusQueue, "").must("503", "no instance")
	joinBus(t, r, "terminal.nl").serveStatus("one")
	shipper.ask(statusQueue, "box").must("", "one shipper box")
}

func TestInstancesShareTheCallsAndDeadOnesDropOut(t *testing.T) {
	t.Parallel()
	r, one, caller := startTracking(t)
	two := joinBus(t, r, one.ID)
	one.serveStatus("one")
	two.serveStatus("two")
	answered := map[string]bool{}
	routertest.Eventually(t, "both instances to answer", func() bool {
		answered[string(caller.ask(statusQueue, "").must("").Data)] = true
		return len(answered) == 2
	})
	one.conn.Close()
	routertest.Eventually(t, "the router to miss an instance", func() bool { return r.Broker.Clients(one.ID) == 2 })
	for range 20 {
		caller.ask(statusQueue, "").must("", "two")
	}
	two.conn.Close()
	routertest.Eventually(t, "no instance to be live", func() bool { return !caller.services()["tracking"].Operations[0].Live })
	caller.ask(statusQueue, "").must("503", "no instance")
}

func TestACallMustFitItsQueueAndFormats(t *testing.T) {
	t.Parallel()
	_, owner, caller := startTracking(t)
	const slow = "bdi.call.terminal/nl.tracking.slow"
	caller.ask(statusQueue, "", "requestPayloadFormat", "xml").must("415", "[json rdfxml]")
	caller.ask(statusQueue, "", "responsePayload", "xml").must("415", "responsePayload")
	caller.ask(statusQueue, "", "operation", "status").must("404", "operation")
	caller.ask(slow, "").must("400", "2 operations share")
	caller.ask("bdi.call.terminal.nl.tracking.status", "").must("404")

	owner.Call("POST "+trackingPath+"/operations/status/move", `{"queue":"slow"}`).Must(200)
	caller.ask(statusQueue, "").must("404", "controlQueue")
	if moved := caller.ask(statusQueue, "", "operation", statusURI).must("410"); moved.Header.Get("Bdi-Moved") != slow {
		t.Errorf("the refusal has the headers %v", moved.Header)
	}
}

func TestASilentServiceHoldsOnlyItsOwnCalls(t *testing.T) {
	t.Parallel()
	_, owner, caller := startTracking(t, func(c *router.Config) { c.PartyCalls = 1 })
	calls := subscribeNATS(t, owner.conn, statusServed)
	caller.ask(statusQueue, "", "Bdi-Timeout", "20ms").must("504", "deadline")
	await := caller.begin(statusQueue, "patient")
	caller.ask(statusQueue, "").must("429")
	caller.ask("bdi.router.authentication.whoami", "").must("")

	call := nextNATS(t, calls)
	for string(call.Data) != "patient" {
		call = nextNATS(t, calls)
	}
	// With the router's headers it no longer fits in a message.
	owner.respond(call, &nats.Msg{Data: make([]byte, owner.conn.MaxPayload())})
	await().must("413", "larger than a NATS message")
}

func TestBadTermsOfAServiceAreRefusedAndChangeNothing(t *testing.T) {
	t.Parallel()
	_, owner, _ := startTracking(t, func(c *router.Config) { c.PartyServices = 1 })
	before := owner.Call("GET "+trackingPath, "").Must(200).Body
	for terms, field := range map[string]string{
		`"operations":[]`:                                         "operations",
		`"operations":[{"name":"a"},{"name":"a"}]`:                "operations[1].name",
		`"operations":[{"name":"a","queue":"bdi.publish.cargo"}]`: "operations[0].queue",
		`"operations":[{"name":"a","queue":">"}]`:                 "operations[0].queue",
		`"operations":[{"name":"a b"}]`:                           "operations[0].name",
		`"formats":["json","yaml"]`:                               "formats[1]",
		`"allowed":["*"]`:                                         "allowed[0]",
		`"permitted":[]`:                                          "permitted",
	} {
		owner.Call("PATCH "+trackingPath, "{"+terms+"}").Must(400, `"field":"`+field+`"`)
	}
	owner.Call("POST "+trackingPath+"/operations/status/move", `{"queue":"$SYS"}`).Must(400, "queue")
	owner.Call("POST "+trackingPath+"/operations/state/move", `{"queue":"a"}`).Must(404, "state")
	owner.Call("POST /v1/services", `{"name":"tracking","operations":[{"name":"a"}]}`).Must(409)
	owner.Call("POST /v1/services", `{"name":"second","operations":[{"name":"a"}]}`).Must(429)
	owner.Call("GET "+trackingPath, "").Must(200, string(before))
}

func TestAJavaScriptClientCallsServicesOverWebSocket(t *testing.T) {
	t.Parallel()
	const folder = "testdata/jsclient"
	if _, err := os.Stat(folder + "/node_modules"); err != nil {
		t.Skip("run npm ci in " + folder)
	}
	r, owner, caller := startTracking(t)
	owner.serveStatus("one")
	node := exec.CommandContext(t.Context(), "node", folder+"/call.js")
	node.Env = append(os.Environ(), "BDI_ROUTER_URL="+r.URL, "BDI_ROUTER_TOKEN="+caller.Token)
	output, err := node.CombinedOutput()
	const want = "router: carrier\nplain: one carrier box\ncallback: call-1 one carrier crate\nrefused: 503\n"
	if err != nil || string(output) != want {
		t.Errorf("%v:\n%s", err, output)
	}
}
