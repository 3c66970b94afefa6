package forwarding_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/epcis/notification"
	"github.com/bdi-router/bdi-router/router"
	"github.com/bdi-router/bdi-router/router/routertest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// office is a party on a router.
type office struct {
	*routertest.Party
	r *routertest.Router
}

// newOffice starts a router, on which a party has these channels.
func newOffice(t *testing.T, channels ...string) office {
	r := routertest.Start(t, func(c *router.Config) { c.FirstRetry = 10 * time.Millisecond })
	return office{r: r}.join("terminal", channels...)
}

func (o office) join(party string, channels ...string) office {
	joined := office{o.r.Party(party), o.r}
	for _, name := range channels {
		joined.Channel(name)
	}
	return joined
}

func ruleJSON(name, sources, routes string, more ...string) string {
	return fmt.Sprintf(`{%s}`, strings.Join(append(more, fmt.Sprintf(`"name":%q,"sources":[%s],"routes":[%s]`, name, sources, routes)), ","))
}

// to is a route that takes everything to these destinations.
func to(destinations ...string) string {
	return `{"destinations":[` + strings.Join(destinations, ",") + `]}`
}

func channel(name string) string { return fmt.Sprintf(`{"channel":%q}`, name) }

func hook(name string, sink *routertest.Sink) string {
	return fmt.Sprintf(`{"name":%q,"webhook":{"url":%q}}`, name, sink.URL)
}

func (o office) create(name, sources, routes string, more ...string) wire.Rule {
	o.T.Helper()
	return routertest.As[wire.Rule](o.Call("POST /v1/rules", ruleJSON(name, sources, routes, more...)).Must(http.StatusCreated))
}

func (o office) replace(name, routes string) wire.Rule {
	o.T.Helper()
	return routertest.As[wire.Rule](o.Call("PUT /v1/rules/"+name, ruleJSON(name, `"in"`, routes)).Must(http.StatusOK))
}

func (o office) rule(name string) wire.Rule {
	o.T.Helper()
	return routertest.As[wire.Rule](o.Call("GET /v1/rules/"+name, "").Must(http.StatusOK))
}

// counted returns a rule's first destination, once there was time to count all of its lag.
func (o office) counted(name string) (first wire.DestinationState) {
	o.T.Helper()
	routertest.Eventually(o.T, "the whole lag of rule "+name, func() bool {
		first = o.rule(name).Destinations[0]
		return !first.Delivery.LagIsPartial
	})
	return first
}

// settled waits until a rule has nothing left to forward, and returns it.
func (o office) settled(name string) (rule wire.Rule) {
	o.T.Helper()
	routertest.Eventually(o.T, "rule "+name+" to have no lag", func() bool {
		rule = o.rule(name)
		return !slices.ContainsFunc(rule.Destinations, func(d wire.DestinationState) bool {
			return d.Delivery.Lag > 0 || d.Delivery.Replays > 0 || d.Delivery.LagIsPartial
		})
	})
	return rule
}

// logged waits for an entry in a rule's activity log.
func (o office) logged(name, what, reason string) {
	o.T.Helper()
	var log []wire.Activity
	defer func() {
		if o.T.Failed() {
			o.T.Logf("the activity log: %+v", log)
		}
	}()
	routertest.Eventually(o.T, what+" "+reason+" in the log of "+name, func() bool {
		log = routertest.As[wire.List[wire.Activity]](o.Call("GET /v1/rules/"+name+"/activity", "").Must(http.StatusOK)).Items
		return slices.ContainsFunc(log, func(a wire.Activity) bool { return a.What == what && strings.Contains(a.Reason, reason) })
	})
}

// send publishes an event for each label, with that as its subject too.
func (o office) send(channel string, labels ...string) []wire.Receipt {
	o.T.Helper()
	var events []string
	for _, label := range labels {
		events = append(events, fmt.Sprintf(`{"label":%q,"what":{"epcs":[%[1]q]}}`, label))
	}
	return o.Publish(channel, "["+strings.Join(events, ",")+"]")
}

func (o office) history(channel string) []notification.Notification {
	o.T.Helper()
	return routertest.As[routertest.Page](o.Call("GET /v1/channels/"+o.ID+"/"+channel+"/notifications?limit=1000", "").Must(http.StatusOK)).Items
}

// await returns a channel's history once it has at least n.
func (o office) await(channel string, n int) (history []notification.Notification) {
	o.T.Helper()
	routertest.Eventually(o.T, fmt.Sprint(n, " notifications on ", channel), func() bool {
		history = o.history(channel)
		return len(history) >= n
	})
	return history
}

func (o office) url(channel string) string { return o.URL + "/v1/channels/" + o.ID + "/" + channel }

func (o office) publishKey(channel string) string {
	return routertest.As[wire.PublishKey](o.Call("POST /v1/channels/"+o.ID+"/"+channel+"/publish-key", "").Must(http.StatusCreated)).Key
}

// remote is one of the office's channels as a destination on another router.
func (o office) remote(channel string) string {
	return fmt.Sprintf(`{"router":{"url":%q,"key":%q}}`, o.url(channel), o.publishKey(channel))
}

func numbered(prefix string, n int) (labels []string) {
	for i := range n {
		labels = append(labels, fmt.Sprint(prefix, i))
	}
	return labels
}

func labelsOf(notifications []notification.Notification) (labels []string) {
	for _, n := range notifications {
		labels = append(labels, n.Label)
	}
	return labels
}

func wantLabels(t *testing.T, got []notification.Notification, want ...string) {
	t.Helper()
	if labels := labelsOf(got); !slices.Equal(labels, want) {
		t.Fatalf("got %v, want %v", labels, want)
	}
}
