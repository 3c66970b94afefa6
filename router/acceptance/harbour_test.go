package acceptance

import (
	"bytes"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/epcis/notification"
	"github.com/bdi-router/bdi-router/router"
	"github.com/bdi-router/bdi-router/router/routertest"
)

// Three containers.
const (
	boxX = "CSQU3054383"
	boxY = "APZU4812090"
	boxZ = "MSKU9070323"
)

// harbour is a router with a terminal that publishes and a forwarder that subscribes.
type harbour struct {
	*routertest.Router
	t                   *testing.T
	terminal, forwarder *routertest.Party
}

// newHarbour also makes the test parallel.
func newHarbour(t *testing.T, change ...func(*router.Config)) *harbour {
	t.Parallel()
	r := routertest.Start(t, change...)
	return &harbour{r, t, r.Party("terminal"), r.Party("forwarder")}
}

// move publishes a plain event, which tests know by its label.
func (h *harbour) move(channel, label string, objects ...string) wire.Receipt {
	h.t.Helper()
	return h.moveOn(15, channel, label, objects...)
}

// moveOn is move at the start of a day of January 2026.
func (h *harbour) moveOn(day int, channel, label string, objects ...string) wire.Receipt {
	h.t.Helper()
	return h.terminal.Publish(channel, fmt.Sprintf(`{"label":%q,"what":{"eventID":%q,"epcs":%s},"when":{"eventTime":%s}}`,
		label, label, asJSON(objects), january(day)))[0]
}

// january is the start of a day, as JSON.
func january(day int) string { return fmt.Sprintf(`"2026-01-%02dT00:00:00Z"`, day) }

// pull gives the forwarder a subscription that is only read, and returns its id.
func (h *harbour) pull(channel string, terms ...string) string {
	h.t.Helper()
	return h.forwarder.Granted(h.terminal, channel, routertest.Pull, terms...).ID
}

// push gives the forwarder a subscription with a webhook.
func (h *harbour) push(channel string, terms ...string) (wire.Subscription, *routertest.Sink) {
	h.t.Helper()
	sink := routertest.NewSink(h.t)
	asked := h.forwarder.Subscribe(h.terminal, channel, sink.JSON(), `"ordering":"strict"`)
	h.terminal.Act(asked.ID, "approve", terms...)
	return asked, sink
}

// pushed returns what a sink has had, once there is no more to come.
func (h *harbour) pushed(id string, sink *routertest.Sink) []notification.Notification {
	h.t.Helper()
	h.forwarder.Settled(id)
	return sink.Accepted()
}

// history is a page of one of the terminal's channels.
func (h *harbour) history(channel, query string) routertest.Page {
	h.t.Helper()
	return routertest.As[routertest.Page](h.terminal.Call("GET "+channelAt(channel)+"/notifications?"+query, "").Must(http.StatusOK))
}

// set patches one of the terminal's channels.
func (h *harbour) set(channel, settings string) wire.Channel {
	h.t.Helper()
	return routertest.As[wire.Channel](h.terminal.Call("PATCH "+channelAt(channel), "{"+settings+"}").Must(http.StatusOK))
}

// want compares notifications with their labels, which are separated by spaces.
func (h *harbour) want(got []notification.Notification, labels string) {
	h.t.Helper()
	h.wantEach(got, func(n notification.Notification) string { return n.Label }, labels)
}

func (h *harbour) wantEach(got []notification.Notification, part func(notification.Notification) string, want string) {
	h.t.Helper()
	parts := make([]string, len(got))
	for i, n := range got {
		parts[i] = part(n)
	}
	if joined := strings.Join(parts, " "); joined != want {
		h.t.Errorf("got %q, want %q", joined, want)
	}
}

// reads compares all that a subscription shows from its start with labels.
func (h *harbour) reads(id, labels string) {
	h.t.Helper()
	h.want(h.forwarder.Read(id, "limit=1000").Items, labels)
}

// wantJSON compares a value with JSON, whatever the order of its members.
func (h *harbour) wantJSON(got any, want string) {
	h.t.Helper()
	a, b := jsontext.Value(asJSON(got)), jsontext.Value(want)
	if a.Canonicalize() != nil || b.Canonicalize() != nil || string(a) != string(b) {
		h.t.Errorf("got  %s\nwant %s", a, b)
	}
}

// refused wants an answer to be a problem with this status, and this text in its detail.
func (h *harbour) refused(a routertest.Answer, status int, detail string) {
	h.t.Helper()
	var p problem.Problem
	if json.Unmarshal(a.Body, &p) != nil || a.Status != status || int(p.Kind) != status || !strings.Contains(p.Detail, detail) ||
		a.Header.Get("Content-Type") != "application/problem+json" {
		h.t.Errorf("got %d %.400s, want a problem %d with %q", a.Status, a.Body, status, detail)
	}
}

// storingNothing wants the terminal's channels, their notifications and its
// subscriptions to be the same after some calls as before.
func (h *harbour) storingNothing(calls func()) {
	h.t.Helper()
	state := func() (all string) {
		list := h.terminal.Call("GET /v1/channels", "").Must(http.StatusOK)
		for _, c := range routertest.As[wire.List[wire.Channel]](list).Items {
			all += asJSON(h.history(c.Name, "limit=1000").Items)
		}
		return all + string(list.Body) + string(h.terminal.Call("GET /v1/subscriptions", "").Must(http.StatusOK).Body)
	}
	before := state()
	calls()
	if after := state(); after != before {
		h.t.Errorf("something was stored:\nbefore %.2000s\nafter  %.2000s", before, after)
	}
}

// wantNowhere wants texts to be neither in the router's log nor in any file of
// its data folder. The router is stopped for the search, so that all is written.
func (h *harbour) wantNowhere(texts ...string) {
	h.t.Helper()
	if found := h.search(texts...); len(found) > 0 {
		h.t.Errorf("what must not be kept is there: %q", found)
	}
}

func (h *harbour) search(texts ...string) (found []string) {
	h.t.Helper()
	h.Shutdown()
	defer h.Restart()
	look := func(place string, content []byte) {
		for _, text := range texts {
			if bytes.Contains(content, []byte(text)) || strings.Contains(place, text) {
				found = append(found, text+" in "+place)
			}
		}
	}
	look("the log", []byte(h.Log()))
	folder := os.DirFS(h.Config.Data)
	if err := fs.WalkDir(folder, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(folder, path)
		look(path, content)
		return err
	}); err != nil {
		h.t.Fatal(err)
	}
	return found
}

// dial connects a party over NATS until the test ends.
func (h *harbour) dial(party *routertest.Party) *nats.Conn {
	h.t.Helper()
	return connectNATS(h.t, h.Broker.URL(), party)
}

// request publishes over NATS. Headers come in pairs of name and value.
func (h *harbour) request(conn *nats.Conn, channel, body string, headers ...string) *nats.Msg {
	h.t.Helper()
	return requestNATS(h.t, conn, "bdi.publish."+channel, body, headers...)
}

func channelAt(name string) string { return "/v1/channels/terminal/" + name }

func subscriptionAt(id string) string { return "/v1/subscriptions/" + id }

func asJSON(v any) string {
	encoded, err := json.Marshal(v, json.Deterministic(true))
	if err != nil {
		panic(err)
	}
	return string(encoded)
}

func typeOf(n notification.Notification) string { return n.Type }

func linkOf(n notification.Notification) string { return n.Data.Link }

// holding is a caller with any credential, or with none.
func (h *harbour) holding(credential string) *routertest.Party {
	return &routertest.Party{T: h.t, ID: "terminal", URL: h.URL, Token: credential}
}
