package acceptance

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/epcis/notification"
	"github.com/bdi-router/bdi-router/router"
	"github.com/bdi-router/bdi-router/router/routertest"
)

// pushScene is a terminal with the channel "container", and a forwarder that is pushed its events.
type pushScene struct {
	*routertest.Router
	t                   *testing.T
	terminal, forwarder *routertest.Party
}

func newPushScene(t *testing.T, change ...func(*router.Config)) *pushScene {
	r := routertest.Start(t, change...)
	s := &pushScene{Router: r, t: t, terminal: r.Party("terminal"), forwarder: r.Party("forwarder")}
	s.terminal.Channel("container", `"autoCreate":true`)
	return s
}

// retryInAnHour has retries wait until the test moves the clock.
func retryInAnHour(c *router.Config) { c.FirstRetry, c.SinkTimeout = time.Hour, 10*time.Minute }

// pushTarget is an approved subscription and what it has been pushed.
type pushTarget struct {
	*routertest.Sink
	scene *pushScene
	sub   wire.Subscription
	path  string
}

// subscribe makes a subscription with a sink of either type. Both settings and
// sink are JSON members; the sink's own begin with "sink.".
func (s *pushScene) subscribe(kind wire.SinkType, settings ...string) *pushTarget {
	s.t.Helper()
	var own, ofSink []string
	for _, setting := range settings {
		if member, ok := strings.CutPrefix(setting, "sink."); ok {
			ofSink = append(ofSink, member)
		} else {
			own = append(own, setting)
		}
	}
	sink := routertest.NewSink(s.t)
	if kind == wire.Webhook {
		return s.approve(sink, s.forwarder.Subscribe(s.terminal, "container", sink.JSON(ofSink...), own...))
	}
	target := s.approve(sink, s.forwarder.Subscribe(s.terminal, "container", "{"+strings.Join(append(ofSink, `"type":"nats"`), ",")+"}", own...))
	target.listen()
	return target
}

func (s *pushScene) approve(sink *routertest.Sink, asked wire.Subscription) *pushTarget {
	s.t.Helper()
	s.terminal.Act(asked.ID, "approve")
	return &pushTarget{Sink: sink, scene: s, sub: asked, path: "/v1/subscriptions/" + asked.ID}
}

// listen connects a NATS sink, as is needed again after a restart.
func (p *pushTarget) listen() {
	if p.sub.Sink.Type == wire.NATS {
		relayPushes(p.scene.t, connectNATS(p.scene.t, p.scene.Broker.URL(), p.scene.forwarder), p.sub.Sink.Subject, p.Sink)
	}
}

// relayPushes hands NATS pushes to a sink, and replies as that answers.
func relayPushes(t *testing.T, conn *nats.Conn, subject string, sink *routertest.Sink) {
	t.Helper()
	_, err := conn.QueueSubscribe(subject, "workers", func(msg *nats.Msg) {
		go func() {
			answer, reply := httptest.NewRecorder(), nats.NewMsg(msg.Reply)
			request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", bytes.NewReader(msg.Data))
			request.Header = http.Header(msg.Header)
			if sink.ServeHTTP(answer, request); answer.Code >= http.StatusMultipleChoices {
				reply.Header.Set(micro.ErrorHeader, "not now")
			}
			_ = conn.PublishMsg(reply) // fails if the router has gone, or wants no reply
		}()
	})
	if err == nil {
		err = conn.FlushTimeout(time.Minute)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func tryNATS(t testing.TB, url, token string, options ...nats.Option) (*nats.Conn, error) {
	quiet := nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})
	conn, err := nats.Connect(url, append([]nats.Option{nats.Token(token), nats.NoReconnect(), nats.Timeout(time.Minute), quiet}, options...)...)
	if err == nil {
		t.Cleanup(conn.Close)
	}
	return conn, err
}

func connectNATS(t testing.TB, url string, party *routertest.Party, options ...nats.Option) *nats.Conn {
	t.Helper()
	conn, err := tryNATS(t, url, party.Token, options...)
	if err != nil {
		t.Fatal(err)
	}
	return conn
}

// publish publishes one document with an event for each subject, and returns their ids.
func (s *pushScene) publish(subjects ...string) []string {
	s.t.Helper()
	return receiptIDs(s.terminal.Publish("container", documentAbout(subjects...)))
}

func documentAbout(subjects ...string) string {
	events := make([]string, len(subjects))
	for i, subject := range subjects {
		events[i] = routertest.Event("unloading", subject)
	}
	return routertest.Document(events...)
}

// subjectsFor returns n subjects, of which there are so many different ones.
func subjectsFor(prefix string, n, different int) []string {
	subjects := make([]string, n)
	for i := range subjects {
		subjects[i] = fmt.Sprint(prefix, i%different)
	}
	return subjects
}

func receiptIDs(receipts []wire.Receipt) (ids []string) {
	for _, receipt := range receipts {
		ids = append(ids, receipt.ID)
	}
	return ids
}

// until waits for the subscription's status to be so, and returns it.
func (p *pushTarget) until(what string, holds func(*wire.Delivery) bool) (status *wire.Delivery) {
	p.scene.t.Helper()
	routertest.Eventually(p.scene.t, what, func() bool {
		status = p.scene.forwarder.Subscription(p.sub.ID).Delivery
		return !status.LagIsPartial && holds(status)
	})
	return status
}

// failures waits until so many attempts have failed.
func (p *pushTarget) failures(n int) *wire.Delivery {
	p.scene.t.Helper()
	return p.until(fmt.Sprint(n, " failed attempts"), func(d *wire.Delivery) bool { return len(d.Failures) >= n })
}

// settled returns the ids that the sink has accepted once nothing waits.
func (p *pushTarget) settled() []string {
	p.scene.t.Helper()
	p.scene.forwarder.Settled(p.sub.ID)
	return notificationIDs(p.Accepted())
}

// mustGet checks that the sink accepts exactly these ids, in any order.
func (p *pushTarget) mustGet(want ...string) {
	p.scene.t.Helper()
	if got := p.settled(); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		p.scene.t.Fatalf("the sink got %d notifications, want %d:\n%.500s\n%.500s", len(got), len(want), fmt.Sprint(got), fmt.Sprint(want))
	}
}

// mustGetInOrder is mustGet for one order.
func (p *pushTarget) mustGetInOrder(want ...string) {
	p.scene.t.Helper()
	if p.mustGet(want...); !slices.Equal(notificationIDs(p.Accepted()), want) {
		p.scene.t.Fatal("the sink got them in another order")
	}
}

func (p *pushTarget) mustHaveAttempts(n int) {
	p.scene.t.Helper()
	if got := len(p.Attempts()); got != n {
		p.scene.t.Fatalf("the sink had %d requests, want %d", got, n)
	}
}

// failSubjects has the sink answer 500 for subjects that begin with "bad".
func (p *pushTarget) failSubjects() {
	p.Answer(func(push *routertest.Push, _ http.ResponseWriter) int {
		if strings.HasPrefix(push.Notifications[0].Subject, "bad") {
			return http.StatusInternalServerError
		}
		return http.StatusOK
	})
}

// stall has the sink keep its answers back until release is called.
func (p *pushTarget) stall() (release func()) {
	released := make(chan struct{})
	p.Answer(func(*routertest.Push, http.ResponseWriter) int {
		<-released
		return http.StatusOK
	})
	release = sync.OnceFunc(func() { close(released) })
	p.scene.t.Cleanup(release)
	return release
}

func (p *pushTarget) awaitAttempts(n int) {
	p.scene.t.Helper()
	routertest.Eventually(p.scene.t, fmt.Sprint(n, " requests"), func() bool { return len(p.Attempts()) >= n })
}

// mustKeepOrder checks that the first arrivals for each subject are in the order of these ids.
func mustKeepOrder(t *testing.T, pushed []notification.Notification, ids []string) {
	t.Helper()
	place, last := map[string]int{}, map[string]int{}
	for i, id := range ids {
		place[id] = i + 1
	}
	for _, n := range pushed {
		if at := place[n.ID]; at > 0 {
			if at < last[n.Subject] {
				t.Fatalf("for %s, event %d came after event %d", n.Subject, at, last[n.Subject])
			}
			last[n.Subject] = at
			delete(place, n.ID)
		}
	}
	if len(place) > 0 {
		t.Fatalf("%d of %d events never came", len(place), len(ids))
	}
}
