package telemetry_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/bdi-router/bdi-router/router"
	"github.com/bdi-router/bdi-router/router/routertest"
)

const (
	traceID    = "7d1c5e90aa3b4f6288e0c4d1f2a39b57"
	callerSpan = "51e8c2d7a90b3f46"
	sampled    = "00-" + traceID + "-" + callerSpan + "-01"
	unsampled  = "00-" + traceID + "-" + callerSpan + "-00"
)

type span struct {
	Name   string `json:"name"`
	Trace  string `json:"traceId"`
	ID     string `json:"spanId"`
	Parent string `json:"parentSpanId"`
	Status struct {
		Code int `json:"code"`
	} `json:"status"`
}

// collector takes spans from a router that has its key.
type collector struct {
	mu    sync.Mutex
	spans []span
	text  string
}

func (c *collector) configure(t *testing.T) func(*router.Config) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var export struct {
			Resources []struct {
				Scopes []struct {
					Spans []span `json:"spans"`
				} `json:"scopeSpans"`
			} `json:"resourceSpans"`
		}
		body, _ := io.ReadAll(r.Body)
		if err := json.Unmarshal(body, &export); err != nil || r.URL.Path != "/v1/traces" || r.Header.Get("Key") != "a=b" {
			t.Errorf("the collector got %s with %v: %v", r.URL, r.Header, err)
			return
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.spans, c.text = append(c.spans, export.Resources[0].Scopes[0].Spans...), c.text+string(body)
	}))
	t.Cleanup(server.Close)
	return func(c *router.Config) {
		c.OTLPEndpoint, c.OTLPHeaders, c.TraceShare, c.FirstRetry = server.URL, []string{"Key=a=b"}, 0, time.Millisecond
	}
}

func (c *collector) await(t *testing.T, n int) (spans []span, text string) {
	routertest.Eventually(t, "spans", func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		spans, text = slices.Clone(c.spans), c.text
		return len(spans) >= n
	})
	return spans, text
}

func TestTraceParentReachesEverySinkWithoutTracing(t *testing.T) {
	t.Parallel()
	s, hook := newScene(t), routertest.NewSink(t)
	s.consumer.Granted(s.owner, "quayside", hook.JSON())
	conn, err := nats.Connect(s.Broker.URL(), nats.Token(s.consumer.Token))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	pushes, err := conn.SubscribeSync(s.consumer.Granted(s.owner, "quayside", `{"type":"nats","ack":false}`).Sink.Subject)
	if err != nil {
		t.Fatal(err)
	}
	for i, c := range []struct{ given, want string }{{sampled, sampled}, {"00-nonsense", ""}} {
		s.publish("traceparent", c.given)
		attribute := hook.Await(i + 1)[i].TraceParent
		msg, err := pushes.NextMsg(time.Minute)
		if err != nil {
			t.Fatal(err)
		}
		if got := []string{attribute, hook.Attempts()[i].Request.Header.Get("traceparent"), msg.Header.Get("traceparent")}; !slices.Equal(got, []string{c.want, c.want, c.want}) {
			t.Errorf("attribute, HTTP and NATS header are %q, want %q", got, c.want)
		}
	}
}

func TestSpansRunFromTheCallerToEachAttempt(t *testing.T) {
	t.Parallel()
	var c collector
	s, hook := newScene(t, c.configure(t)), routertest.NewSink(t)
	sub := s.consumer.Granted(s.owner, "quayside", hook.JSON())
	s.publish()
	s.publish("traceparent", unsampled)
	if got := hook.Await(2); got[0].TraceParent != "" || got[1].TraceParent != unsampled {
		t.Errorf("publishes that are not sampled have %q and %q", got[0].TraceParent, got[1].TraceParent)
	}
	hook.Answer(func(*routertest.Push, http.ResponseWriter) int {
		hook.Answer(nil)
		return http.StatusInternalServerError
	})
	s.publish("traceparent", sampled)
	spans, text := c.await(t, 3)
	slices.SortStableFunc(spans, func(a, b span) int { return strings.Compare(b.Name, a.Name) })
	publish, failed, delivered := spans[0], spans[1], spans[2]
	if len(spans) != 3 || publish.Name != "publish" || publish.Trace != traceID || publish.Parent != callerSpan ||
		failed.Parent != publish.ID || failed.Status.Code != 2 || delivered.Parent != publish.ID || delivered.Status.Code != 0 {
		t.Errorf("the spans are %+v", spans)
	}
	if got := hook.Attempts()[3].Request.Header.Get("traceparent"); got != "00-"+traceID+"-"+publish.ID+"-01" {
		t.Errorf("the sink got %q, not the publish's span %s", got, publish.ID)
	}
	for _, private := range []string{"terminal", "forwarder", "quayside", "CSQU", sub.ID, sub.Secret, hook.URL} {
		if strings.Contains(text, private) {
			t.Errorf("the spans hold %s", private)
		}
	}
}

func TestSpansNameTheNodeThatMadeThem(t *testing.T) {
	t.Parallel()
	var c collector
	nodes, collect := routertest.Nodes(t, 3), c.configure(t)
	for _, node := range nodes {
		collect(&node.Config)
		node.Config.TraceShare = 1
	}
	owner := routertest.StartAll(nodes...)[0].Party("terminal")
	owner.Channel("quayside")
	for _, node := range nodes {
		owner.Via(node).Publish("quayside", routertest.Event("unloading", "box"))
	}
	_, text := c.await(t, len(nodes))
	for _, node := range nodes {
		if !strings.Contains(text, "/"+node.Config.Node+`"`) {
			t.Errorf("no span is from %s: %s", node.Config.Node, text)
		}
	}
}

func TestAShareOfPublishesBeginATraceWhichAStopSends(t *testing.T) {
	t.Parallel()
	var c collector
	s := newScene(t, c.configure(t), func(c *router.Config) { c.TraceShare = 1 })
	s.publish()
	s.Shutdown()
	if spans, _ := c.await(t, 1); spans[0].Name != "publish" || spans[0].Parent != "" {
		t.Errorf("the spans are %+v", spans)
	}
}

func TestAFailingCollectorIsLogged(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(server.Close)
	s := newScene(t, func(c *router.Config) { c.OTLPEndpoint = server.URL })
	s.publish("traceparent", sampled)
	routertest.Eventually(t, "a warning", func() bool { return strings.Contains(s.Log(), "it answered 404") })
}
