package forwarding_test

import (
	"bufio"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bdi-router/bdi-router/epcis/notification"
	"github.com/bdi-router/bdi-router/router"
	"github.com/bdi-router/bdi-router/router/routertest"
)

// outside is a stock NATS server with a stream CARGO of the subjects cargo.>.
type outside struct {
	t       *testing.T
	options server.Options
	server  *server.Server
	url     string

	conn   *nats.Conn
	stream jetstream.Stream
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newOutside(t *testing.T, change ...func(*server.Options)) *outside {
	port := int(netip.MustParseAddrPort(routertest.FreeAddress(t)).Port())
	n := &outside{t: t, options: server.Options{Host: "127.0.0.1", Port: port, JetStream: true, StoreDir: t.TempDir(), NoSigs: true}}
	for _, apply := range change {
		apply(&n.options)
	}
	n.start()
	t.Cleanup(n.stop)
	return n
}

func (n *outside) start() {
	n.server = must(server.NewServer(n.options.Clone()))
	if n.server.Start(); !n.server.ReadyForConnections(time.Minute) {
		n.t.Fatal("the NATS server did not start")
	}
	n.url = n.server.ClientURL()
	n.conn = must(nats.Connect("", nats.InProcessServer(n.server), nats.UserInfo("admin", "hush"), nats.Timeout(time.Minute)))
	n.stream = must(must(jetstream.New(n.conn)).CreateStream(n.t.Context(), jetstream.StreamConfig{Name: "CARGO", Subjects: []string{"cargo.>"}}))
}

func (n *outside) stop() {
	n.conn.Close()
	n.server.Shutdown()
	n.server.WaitForShutdown()
}

// publish adds events to the stream that have no id or time to tell a repeat by.
func (n *outside) publish(labels ...string) {
	for _, label := range labels {
		must(n.conn.RequestMsg(&nats.Msg{Subject: "cargo.in", Header: nats.Header{"label": {label}}, Data: []byte(`{"what":{"epcs":["box"]}}`)}, time.Minute))
	}
}

// await returns the stream's notifications once it has at least so many.
func (n *outside) await(count int) (all []notification.Notification) {
	var last uint64
	routertest.Eventually(n.t, fmt.Sprint(count, " messages in the stream"), func() bool {
		last = must(n.stream.Info(n.t.Context())).State.LastSeq
		return int(last) >= count
	})
	all = make([]notification.Notification, last)
	for i := range all {
		if err := json.Unmarshal(must(n.stream.GetMsg(n.t.Context(), uint64(i+1))).Data, &all[i]); err != nil {
			n.t.Fatal(err)
		}
	}
	return all
}

func (n *outside) pending() (count int) {
	for info := range n.stream.ListConsumers(n.t.Context()).Info() {
		count += info.NumAckPending + int(info.NumPending)
	}
	return count
}

func (n *outside) destination(subject string, more ...string) string {
	return `{"nats":{` + strings.Join(append(more, fmt.Sprintf(`"url":%q,"subject":%q`, n.url, subject)), ",") + `}}`
}

func (n *outside) source(more ...string) string {
	return fmt.Sprintf(`{"channel":"in","jetstream":{%s}}`, strings.Join(append(more, fmt.Sprintf(`"url":%q,"stream":"CARGO"`, n.url)), ","))
}

func TestForwardingToAStreamSurvivesTheServersRestart(t *testing.T) {
	t.Parallel()
	n, o, labels := newOutside(t), newOffice(t, "in"), numbered("box", 300)
	o.create("out", `"in"`, to(n.destination("cargo.out", `"jetstream":true`)))
	o.send("in", labels[:100]...)
	n.await(1)
	o.send("in", labels[100:200]...)
	n.stop()
	o.send("in", labels[200:]...)
	o.logged("out", "waiting", "refused")
	n.start()
	o.settled("out")
	wantLabels(t, n.await(300), labels...)

	// The stream knows a repeat by its Nats-Msg-Id.
	o.create("again", `"in"`, to(n.destination("cargo.out", `"jetstream":true`)), `"start":"earliest"`)
	o.settled("again")
	wantLabels(t, n.await(300), labels...)

	o.create("astray", `"in"`, to(n.destination("elsewhere", `"jetstream":true`)), `"start":"earliest"`)
	o.logged("astray", "waiting", "no stream on the server takes the subject")
}

func TestFetchingFromAStreamSurvivesRestartsOnBothSides(t *testing.T) {
	t.Parallel()
	n, o, labels := newOutside(t), newOffice(t, "in", "out"), numbered("box", 300)
	n.publish(labels[:100]...)
	o.create("fetch", n.source(`"subject":"cargo.*"`), to(channel("out")))
	o.await("in", 1)
	n.publish(labels[100:200]...)
	n.stop()
	routertest.Eventually(t, "the reason", func() bool { return o.rule("fetch").SourceStates[1].Stopped != "" })
	n.start()
	must(n.conn.Request("cargo.in", []byte(`{"what":`), time.Minute))
	n.publish(labels[200:250]...)
	o.logged("fetch", "refused", "message 201: ")
	o.r.Restart()
	n.publish(labels[250:]...)
	routertest.Eventually(t, "every acknowledgement", func() bool { return n.pending() == 0 })
	wantLabels(t, o.history("in"), labels...)
	wantLabels(t, o.await("out", 300), labels...)
	o.Call("GET /v1/channels/terminal/_audit/notifications", "").Must(http.StatusOK, "rule.message_refused", "message 201")
}

func TestAMessageIsNotAcknowledgedUntilItIsStored(t *testing.T) {
	t.Parallel()
	n, o := newOutside(t), newOffice(t, "in")
	must(n.stream.CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "ours", AckPolicy: jetstream.AckExplicitPolicy, AckWait: 100 * time.Millisecond}))
	o.create("fetch", n.source(`"consumer":"ours"`), ``)
	o.Call("DELETE /v1/channels/terminal/in", "").Must(http.StatusNoContent)
	n.publish("one", "two")
	o.logged("fetch", "waiting", "no channel")
	if pending := n.pending(); pending != 2 {
		t.Errorf("%d messages are pending", pending)
	}
	n.publish("three")
	o.Channel("in")
	wantLabels(t, o.await("in", 3), "one", "two", "three")
}

func TestEachFetchedMessageKeepsItsTraceParent(t *testing.T) {
	t.Parallel()
	const first, second = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01", "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-00"
	n, o := newOutside(t), newOffice(t, "in")
	for _, trace := range []string{first, "malformed", second} {
		must(n.conn.RequestMsg(&nats.Msg{Subject: "cargo.in", Header: nats.Header{"traceparent": {trace}}, Data: []byte(`{"what":{"epcs":["box"]}}`)}, time.Minute))
	}
	o.create("fetch", n.source(), ``)
	got := o.await("in", 3)
	for i, want := range []string{first, "", second} {
		if got[i].TraceParent != want {
			t.Errorf("message %d has the traceparent %q, want %q", i+1, got[i].TraceParent, want)
		}
	}
}

func TestACycleThroughAStreamIsCut(t *testing.T) {
	t.Parallel()
	n, o := newOutside(t), newOffice(t, "in")
	o.create("round", n.source(), to(n.destination("cargo.out", `"jetstream":true`)))
	o.send("in", "one")
	o.logged("round", "cut", "first published on channel in")
	wantLabels(t, o.history("in"), "one")
}

func TestCoreNATSWithTLSAndPermissions(t *testing.T) {
	t.Parallel()
	web := httptest.NewTLSServer(nil) // for its certificate, which is for 127.0.0.1
	web.Close()
	n := newOutside(t, func(o *server.Options) {
		o.TLSConfig, o.TLSTimeout, o.AuthTimeout, o.MaxPayload = &tls.Config{Certificates: web.TLS.Certificates}, 30, 30, 4096
		o.Users = []*server.User{
			{Username: "admin", Password: "hush"},
			{Username: "rule", Password: "hush", Permissions: &server.Permissions{Publish: &server.SubjectPermission{Allow: []string{"open"}}}},
		}
	})
	o, heard := newOffice(t, "in"), must(n.conn.SubscribeSync("open"))
	must(0, n.conn.Flush())
	ca := fmt.Sprintf(`"tls":{"ca":%q}`, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw}))
	login := `"user":"rule","password":"hush"`
	o.create("core", `"in"`, to(
		n.destination("open", ca, login), n.destination("closed", ca, login),
		n.destination("untrusted", login), n.destination("stranger", ca, `"user":"rule","password":"wrong"`)))
	o.Publish("in", routertest.Document(routertest.Event("loading", "a"), routertest.Event("packing", numbered("pallet", 1000)...), routertest.Event("shipping", "a")))
	for _, label := range []string{"loading", "shipping"} {
		if msg := must(heard.NextMsg(time.Minute)); !strings.Contains(string(msg.Data), `"label":"`+label+`"`) {
			t.Errorf("heard %.300s, want %s", msg.Data, label)
		}
	}
	o.logged("core", "refused", "larger than the server")
	for _, reason := range []string{"does not permit", "unknown authority", "refused the credentials"} {
		o.logged("core", "waiting", reason)
	}
	if closed := o.rule("core").Destinations[1]; closed.Forwarded != 0 {
		t.Errorf("a subject that is not permitted has %+v", closed)
	}
}

func TestEachConnectionToAServerPassesTheGuard(t *testing.T) {
	t.Parallel()
	n, o := newOutside(t), newOffice(t, "in")
	o.create("out", `"in"`, to(n.destination("a")))
	o.create("fetch", n.source(), ``)
	n.publish("before") // so that both have connected, and the server has counted them
	o.await("in", 1)
	o.settled("out")
	o.r.Shutdown()
	before := must(n.server.Varz(nil)).TotalConnections
	o.r.Restart(func(c *router.Config) { c.AllowSinks = nil })
	o.send("in", "one")
	o.logged("out", "waiting", "not at a public address")
	o.logged("fetch", "waiting", "not at a public address")
	if after := must(n.server.Varz(nil)).TotalConnections; after != before {
		t.Errorf("the server had %d more connections", after-before)
	}
	o.Call("POST /v1/rules", ruleJSON("new", `"in"`, to(n.destination("a")))).Must(http.StatusBadRequest, "nats.url: 127.0.0.1 is not at a public address")
}

func TestAServerCannotMakeTheRouterAllocateWhatItLikes(t *testing.T) {
	t.Parallel()
	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	defer listener.Close()
	o := newOffice(t, "in")
	o.create("fetch", (&outside{url: "nats://" + listener.Addr().String()}).source(), ``)
	conn := must(listener.Accept())
	defer conn.Close()
	must(io.WriteString(conn, `INFO {"max_payload":1048576,"headers":true}`+"\r\n"))
	for said := bufio.NewScanner(conn); said.Scan(); {
		if said.Text() == "PING" {
			must(io.WriteString(conn, "PONG\r\nMSG a 1 9000000000000000\r\nx"))
		}
	}
	o.logged("fetch", "waiting", "the connection")
}
