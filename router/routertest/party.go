package routertest

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/epcis/notification"
)

var httpClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

// Party calls a router over plain HTTP. A call that cannot be made, or that
// lacks the status it must have, fails the test.
type Party struct {
	T              testing.TB
	ID, URL, Token string

	// Patient has Call repeat what gets a 503 with Retry-After, as any call to a
	// cluster may when the machine stalls. Try never repeats.
	Patient bool
}

// Answer is what a call returned.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte

	t        testing.TB
	call     string
	repeated bool // after an attempt that may have taken effect
}

// Call makes a call, such as "POST /v1/channels". Headers come in pairs of name and value.
func (p *Party) Call(route, body string, headers ...string) Answer {
	p.T.Helper()
	for began, repeated := time.Now(), false; ; time.Sleep(100 * time.Millisecond) {
		answer, err := p.Try(route, body, headers...)
		if err != nil {
			p.T.Fatalf("%s: %v", route, err)
		}
		answer.repeated = repeated
		if !p.Patient || answer.Status != http.StatusServiceUnavailable || answer.Header.Get("Retry-After") == "" || time.Since(began) > patience {
			return answer
		}
		repeated = repeated || bytes.Contains(answer.Body, []byte("may or may not"))
	}
}

// Try is Call for a router that may be away, and for other goroutines than the test's.
func (p *Party) Try(route, body string, headers ...string) (Answer, error) {
	return p.TryUntil(p.T.Context(), route, body, headers...)
}

// TryUntil is Try that gives up when ctx ends.
func (p *Party) TryUntil(ctx context.Context, route, body string, headers ...string) (Answer, error) {
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(ctx, method, p.URL+path, strings.NewReader(body))
	if err != nil {
		return Answer{}, err
	}
	if p.Token != "" {
		request.Header.Set("Authorization", "Bearer "+p.Token)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := httpClient.Do(request)
	if err != nil {
		return Answer{}, err
	}
	defer response.Body.Close()
	answer := Answer{Status: response.StatusCode, Header: response.Header, t: p.T, call: route}
	answer.Body, err = io.ReadAll(response.Body)
	return answer, err
}

// overtaken reports whether a call was refused because its earlier attempt had done the work.
func (a Answer) overtaken() bool { return a.repeated && a.Status == http.StatusConflict }

// Must fails the test unless the answer has this status, and holds each text.
// A change that a patient party's earlier attempt has made counts as a success.
func (a Answer) Must(status int, texts ...string) Answer {
	a.t.Helper()
	if a.overtaken() && status < http.StatusMultipleChoices {
		return a
	}
	if a.Status != status {
		a.t.Fatalf("%s: status %d, want %d: %.1000s", a.call, a.Status, status, a.Body)
	}
	for _, text := range texts {
		if !bytes.Contains(a.Body, []byte(text)) {
			a.t.Fatalf("%s: no %q in %.1000s", a.call, text, a.Body)
		}
	}
	return a
}

// As decodes an answer.
func As[T any](a Answer) (v T) {
	a.t.Helper()
	if err := json.Unmarshal(a.Body, &v); err != nil {
		a.t.Fatalf("%s: %v in %.1000s", a.call, err, a.Body)
	}
	return v
}

// members joins JSON members, such as `"listed":true`, into an object.
func members(list ...string) string { return "{" + strings.Join(list, ",") + "}" }

// Channel creates a channel that links by id, with further JSON members, and returns its path.
func (p *Party) Channel(name string, settings ...string) string {
	p.T.Helper()
	if !strings.Contains(strings.Join(settings, ""), `"linkTemplate"`) {
		settings = append(settings, `"linkTemplate":"https://source.example/events/{id}"`)
	}
	p.Call("POST /v1/channels", members(append(settings, fmt.Sprintf(`"name":%q`, name))...)).Must(http.StatusCreated)
	return "/v1/channels/" + p.ID + "/" + name
}

// Publish publishes on one of the party's channels.
func (p *Party) Publish(channel, body string, headers ...string) []wire.Receipt {
	p.T.Helper()
	answer := p.Call("POST /v1/channels/"+p.ID+"/"+channel+"/events", body, headers...)
	return As[wire.Published](answer.Must(http.StatusAccepted)).Notifications
}

// Pull is the sink of a subscription that is only read.
const Pull = `{"type":"pull"}`

// Subscribe asks an owner for a channel, with further JSON members.
func (p *Party) Subscribe(owner *Party, channel, sink string, more ...string) wire.Subscription {
	p.T.Helper()
	body := members(append(more, fmt.Sprintf(`"owner":%q,"channel":%q,"sink":%s`, owner.ID, channel, sink))...)
	return As[wire.Subscription](p.Call("POST /v1/subscriptions", body).Must(http.StatusCreated))
}

// Act posts JSON members to one of a subscription's actions, such as "approve".
func (p *Party) Act(id, action string, body ...string) wire.Subscription {
	p.T.Helper()
	answer := p.Call("POST /v1/subscriptions/"+id+"/"+action, members(body...)).Must(http.StatusOK)
	if answer.overtaken() {
		return p.Subscription(id)
	}
	return As[wire.Subscription](answer)
}

// Granted is Subscribe and the owner's approval, on terms given as JSON members.
func (p *Party) Granted(owner *Party, channel, sink string, terms ...string) wire.Subscription {
	p.T.Helper()
	asked := p.Subscribe(owner, channel, sink)
	approved := owner.Act(asked.ID, "approve", terms...)
	approved.Secret = asked.Secret
	return approved
}

// Subscription fetches a subscription.
func (p *Party) Subscription(id string) wire.Subscription {
	p.T.Helper()
	return As[wire.Subscription](p.Call("GET /v1/subscriptions/"+id, "").Must(http.StatusOK))
}

// Settled waits until a subscription has nothing left to push.
func (p *Party) Settled(id string) {
	p.T.Helper()
	Eventually(p.T, "subscription "+id+" to have no lag", func() bool {
		d := p.Subscription(id).Delivery
		return d.Lag == 0 && d.Replays == 0 && !d.LagIsPartial
	})
}

// Page is a page of notifications.
type Page = wire.Notifications[notification.Notification]

// Read gets a page of a subscription's notifications; query is such as "after=…".
func (p *Party) Read(id, query string) Page {
	p.T.Helper()
	return As[Page](p.Call("GET /v1/subscriptions/"+id+"/notifications?"+query, "").Must(http.StatusOK))
}

// Inbox waits for a notification with this label about a subscription, on the party's _inbox.
func (p *Party) Inbox(label, id string) (found notification.Notification) {
	p.T.Helper()
	Eventually(p.T, label+" on the inbox of "+p.ID, func() bool {
		for _, n := range As[Page](p.Call("GET /v1/channels/"+p.ID+"/_inbox/notifications?limit=1000&identifier="+id, "").Must(http.StatusOK)).Items {
			if n.Label == label {
				found = n
			}
		}
		return found.ID != ""
	})
	return found
}
