package acceptance

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/router"
	"github.com/bdi-router/bdi-router/router/routertest"
)

// requestNATS sends a request; headers come in pairs of name and value.
func requestNATS(t testing.TB, conn *nats.Conn, subject, body string, headers ...string) *nats.Msg {
	t.Helper()
	msg := nats.NewMsg(subject)
	for msg.Data = []byte(body); len(headers) > 0; headers = headers[2:] {
		msg.Header.Set(headers[0], headers[1])
	}
	reply, err := conn.RequestMsg(msg, time.Minute)
	if err != nil {
		t.Fatalf("%s: %v", subject, err)
	}
	return reply
}

func natsReceipts(t *testing.T, reply *nats.Msg) []wire.Receipt {
	t.Helper()
	var published wire.Published
	if err := json.Unmarshal(reply.Data, &published); err != nil || len(reply.Header) > 0 || len(published.Notifications) == 0 {
		t.Fatalf("the reply is %v %.500s", reply.Header, reply.Data)
	}
	return published.Notifications
}

func subscribeNATS(t *testing.T, conn *nats.Conn, subject string) *nats.Subscription {
	t.Helper()
	sub, err := conn.SubscribeSync(subject)
	if err := errors.Join(err, conn.FlushTimeout(time.Minute)); err != nil {
		t.Fatal(err)
	}
	return sub
}

func nextNATS(t *testing.T, sub *nats.Subscription) *nats.Msg {
	t.Helper()
	msg, err := sub.NextMsg(time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	return msg
}

// unheard makes a NATS subscription that no client listens to yet.
func (s *pushScene) unheard(sink string) *pushTarget {
	return s.approve(routertest.NewSink(s.t), s.forwarder.Subscribe(s.terminal, "container", sink))
}

func TestAStockClientPublishesAndIsPushedOverEveryTransport(t *testing.T) {
	t.Parallel()
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	certificate, key := loopbackPEM(t, lender)
	certFile, keyFile := filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	if err := errors.Join(os.WriteFile(certFile, certificate, 0o600), os.WriteFile(keyFile, key, 0o600)); err != nil {
		t.Fatal(err)
	}
	for _, scheme := range []string{"nats", "ws", "tls", "wss"} {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			s := newPushScene(t)
			p := s.unheard(`{"type":"nats"}`)
			var options []nats.Option
			if scheme == "tls" || scheme == "wss" {
				s.Restart(func(c *router.Config) { c.TLSCert, c.TLSKey = certFile, keyFile })
				options = append(options, nats.RootCAs(certFile))
			}
			url := s.Broker.URL()
			if strings.HasPrefix(scheme, "ws") {
				url = strings.Replace(s.URL, "http", "ws", 1)
			}
			if _, err := tryNATS(t, url, "no token", options...); !strings.HasPrefix(url, scheme+"://") || !errors.Is(err, nats.ErrAuthorization) {
				t.Errorf("%s without a token: %v", url, err)
			}
			relayPushes(t, connectNATS(t, url, s.forwarder, options...), p.sub.Sink.Subject, p.Sink)
			reply := requestNATS(t, connectNATS(t, url, s.terminal, options...), "bdi.publish.container.in", documentAbout("box", "box"), "label", "gate")
			// The second is pushed only once the first is acknowledged.
			got := p.Await(2)
			if !slices.Equal(notificationIDs(got), receiptIDs(natsReceipts(t, reply))) || got[0].Type != "container.in" || got[0].Publisher != "terminal" || got[0].Label != "gate" {
				t.Errorf("the client got %+v", got)
			}
		})
	}
}

func TestNATSPublishesKeepTheirOrderWithoutWaitingForAnswers(t *testing.T) {
	t.Parallel()
	s := newPushScene(t)
	p, conn := s.subscribe(wire.Webhook, `"ordering":"strict"`, `sink."batch":500`), connectNATS(t, s.Broker.URL(), s.terminal)
	replies, subjects := subscribeNATS(t, conn, "replies"), subjectsFor("box", 1500, 1500)
	for i, subject := range subjects {
		// Half of them want no answer, and some must first create their channel.
		msg := &nats.Msg{Subject: fmt.Sprint("bdi.publish.container.", i%7), Reply: []string{"", "replies"}[i%2], Data: []byte(routertest.Event("unloading", subject))}
		if err := conn.PublishMsg(msg); err != nil {
			t.Fatal(err)
		}
	}
	for range len(subjects) / 2 {
		natsReceipts(t, nextNATS(t, replies))
	}
	for i, n := range p.Await(len(subjects)) {
		if n.Subject != subjects[i] {
			t.Fatalf("notification %d is about %s", i, n.Subject)
		}
	}
}

func TestARefusedNATSPublishSaysWhyInHeadersAndBody(t *testing.T) {
	t.Parallel()
	s := newPushScene(t, func(c *router.Config) { c.MaxRequest = 10_000 })
	p, event := s.subscribe(wire.Webhook), routertest.Event("unloading", "box")
	terminal, forwarder, stranger := connectNATS(t, s.Broker.URL(), s.terminal), connectNATS(t, s.Broker.URL(), s.forwarder), connectNATS(t, s.Broker.URL(), s.Party("stranger"))
	for _, c := range []struct {
		conn                 *nats.Conn
		channel, body, owner string
		want                 problem.Kind
	}{
		{terminal, "container", `{"type":`, "", problem.Invalid},
		{terminal, "container", "", "", problem.Invalid},
		{terminal, "container.\xff", event, "", problem.Invalid},
		{terminal, "container", event + strings.Repeat(" ", 10_000), "", problem.TooLarge},
		{terminal, "vessel", event, "", problem.NotFound},
		{terminal, "container", event, "\xff", problem.NotFound},
		{terminal, "_inbox", event, "", problem.Forbidden},
		{forwarder, "container", event, "", problem.NotFound},
		{forwarder, "container", event, "terminal", problem.Forbidden},
		{stranger, "container", event, "terminal", problem.NotFound},
	} {
		reply := requestNATS(t, c.conn, "bdi.publish."+c.channel, c.body, "Bdi-Owner", c.owner)
		var got problem.Problem
		if err := json.Unmarshal(reply.Data, &got); err != nil || got.Kind != c.want || got.Detail == "" ||
			reply.Header.Get(micro.ErrorCodeHeader) != fmt.Sprint(c.want) || reply.Header.Get(micro.ErrorHeader) != got.Detail {
			t.Errorf("%q of %q, want %d: %v %s", c.channel, c.owner, c.want, reply.Header, reply.Data)
		}
	}

	// Headers for JetStream mean nothing, and both doors know the same repeats.
	stored := natsReceipts(t, requestNATS(t, terminal, "bdi.publish.container", event, "Bdi-Owner", "terminal", "Nats-Rollup", "all", "Nats-Expected-Last-Sequence", "999"))
	if repeat := s.terminal.Publish("container", event)[0]; repeat != (wire.Receipt{ID: stored[0].ID, Duplicate: true}) {
		t.Errorf("over HTTP the same event gave %+v", repeat)
	}
	p.mustGet(stored[0].ID)
}

func TestWithNoNATSListenerTheBacklogWaits(t *testing.T) {
	t.Parallel()
	s := newPushScene(t)
	targets := []*pushTarget{s.unheard(`{"type":"nats"}`), s.unheard(`{"type":"nats","ack":false}`)}
	var ids []string
	for range 2 { // with the party away, and then connected but not listening
		ids = append(ids, s.publish("box", "other")...)
		s.Clock.Move(100 * time.Hour)
		for _, p := range targets {
			p.until("the wait to show", func(d *wire.Delivery) bool { return d.Lag == len(ids) && strings.Contains(d.Waiting, "no NATS client") })
		}
		connectNATS(t, s.Broker.URL(), s.forwarder)
	}
	for _, p := range targets {
		p.listen()
		p.Await(len(ids))
		if p.mustGet(ids...); len(s.forwarder.Subscription(p.sub.ID).Delivery.Failures) > 0 {
			t.Error("waiting used up attempts")
		}
	}
}

func TestPushesWithoutAcknowledgementNeedNoReply(t *testing.T) {
	t.Parallel()
	s := newPushScene(t)
	p := s.unheard(`{"type":"nats","ack":false}`)
	pushes := subscribeNATS(t, connectNATS(t, s.Broker.URL(), s.forwarder), p.sub.Sink.Subject)
	for _, id := range s.publish(subjectsFor("box", 200, 1)...) {
		if msg := nextNATS(t, pushes); msg.Reply != "" || !strings.Contains(string(msg.Data), id) {
			t.Fatalf("in place of %s came %s, with reply subject %q", id, msg.Data, msg.Reply)
		}
	}
	s.forwarder.Settled(p.sub.ID)
}

func TestAQueueGroupSharesThePushes(t *testing.T) {
	t.Parallel()
	s := newPushScene(t)
	p, second := s.subscribe(wire.NATS), routertest.NewSink(t)
	relayPushes(t, connectNATS(t, s.Broker.URL(), s.forwarder), p.sub.Sink.Subject, second)
	ids := s.publish(subjectsFor("box", 200, 20)...)
	one, two := p.settled(), notificationIDs(second.Accepted())
	if got := slices.Sorted(slices.Values(slices.Concat(one, two))); len(one) == 0 || len(two) == 0 || !slices.Equal(got, slices.Sorted(slices.Values(ids))) {
		t.Errorf("the members got %d and %d of %d", len(one), len(two), len(ids))
	}
}

func TestNoNATSTrafficCrossesFromOnePartyToAnother(t *testing.T) {
	t.Parallel()
	s := newPushScene(t, retryInAnHour)
	p, outsider := s.unheard(`{"type":"nats"}`), s.Party("outsider")
	outsider.Channel("container")
	spy, forwarder := connectNATS(t, s.Broker.URL(), outsider, nats.NoEcho()), connectNATS(t, s.Broker.URL(), s.forwarder, nats.NoEcho())
	spied, pushes := subscribeNATS(t, spy, ">"), subscribeNATS(t, forwarder, ">")

	id := natsReceipts(t, requestNATS(t, connectNATS(t, s.Broker.URL(), s.terminal), "bdi.publish.container", routertest.Event("unloading", "box")))[0].ID
	push := nextNATS(t, pushes)

	// The outsider sends to, and has the router answer to, subjects that matter elsewhere.
	for _, subject := range []string{push.Reply, p.sub.Sink.Subject, "log.1", "$KV.state.subscription.x"} {
		if err := errors.Join(spy.Publish(subject, []byte("{}")), spy.PublishRequest("bdi.publish.container", subject, []byte(routertest.Event("unloading", "own")))); err != nil {
			t.Fatal(err)
		}
		if msg := nextNATS(t, spied); msg.Subject != subject || len(natsReceipts(t, msg)) != 1 {
			t.Fatalf("the outsider saw %s: %s", msg.Subject, msg.Data)
		}
	}
	p.until("the push to be unacknowledged still", func(d *wire.Delivery) bool { return d.Lag == 1 })
	if err := push.Respond(nil); err != nil || !strings.Contains(string(push.Data), id) {
		t.Fatalf("the push is %s, %v", push.Data, err)
	}
	id = s.publish("box")[0]
	if push = nextNATS(t, pushes); !strings.Contains(string(push.Data), id) || push.Respond(nil) != nil {
		t.Errorf("the forwarder saw %s: %s", push.Subject, push.Data)
	}
	s.forwarder.Settled(p.sub.ID)
	s.forwarder.Call("GET /readyz", "").Must(http.StatusOK)
}

func TestJetStreamAndTheServerAreOutOfAPartysReach(t *testing.T) {
	t.Parallel()
	s, refusals := newPushScene(t), make(chan error, 1)
	conn := connectNATS(t, s.Broker.URL(), s.terminal, nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { refusals <- err }))
	replies := subscribeNATS(t, conn, "replies")
	for _, subject := range []string{"$JS.API.INFO", "$JS.API.STREAM.LIST", "$JS.API.DIRECT.GET.LOG_1", "$SYS.REQ.USER.INFO", "$SYS.REQ.SERVER.PING.CONNZ"} {
		if err := conn.PublishRequest(subject, replies.Subject, nil); err != nil {
			t.Fatal(err)
		}
		select {
		case err := <-refusals:
			if !errors.Is(err, nats.ErrPermissionViolation) {
				t.Errorf("%s: %v", subject, err)
			}
		case <-time.After(time.Minute):
			t.Fatalf("%s was not refused", subject)
		}
	}
	for _, subject := range []string{"log.1", "$KV.state.party.x"} {
		if _, err := conn.Request(subject, []byte("{}"), time.Minute); !errors.Is(err, nats.ErrNoResponders) {
			t.Errorf("%s: %v", subject, err)
		}
	}
	if n, _, _ := replies.Pending(); n > 0 {
		t.Errorf("%d requests were answered", n)
	}
}

func TestAPartysNATSConnectionsAreCapped(t *testing.T) {
	t.Parallel()
	s := newPushScene(t, func(c *router.Config) { c.PartyConnections = 2 })
	first := connectNATS(t, s.Broker.URL(), s.terminal)
	connectNATS(t, strings.Replace(s.URL, "http", "ws", 1), s.terminal)
	if _, err := tryNATS(t, s.Broker.URL(), s.terminal.Token); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("a third connection: %v", err)
	}
	connectNATS(t, s.Broker.URL(), s.forwarder)
	first.Close()
	routertest.Eventually(t, "room for another", func() bool {
		_, err := tryNATS(t, s.Broker.URL(), s.terminal.Token)
		return err == nil
	})
}

func TestANATSConnectionEndsWithItsToken(t *testing.T) {
	t.Parallel()
	s := newPushScene(t)
	lasting := connectNATS(t, s.Broker.URL(), s.terminal)
	var brief *nats.Conn
	var token string
	for life := time.Second; brief == nil; life *= 2 { // on a busy machine a token can end before it is used
		var err error
		if token, err = s.Issuer.Token(s.terminal.ID, life, false); err != nil || life > time.Minute {
			t.Fatalf("no connection with a token for %s: %v", life, err)
		}
		brief, _ = tryNATS(t, s.Broker.URL(), token)
	}
	routertest.Eventually(t, "the connection to end", brief.IsClosed)
	if _, err := tryNATS(t, s.Broker.URL(), token); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("connecting again gave %v", err)
	}
	natsReceipts(t, requestNATS(t, lasting, "bdi.publish.container", routertest.Event("unloading", "box")))
}
