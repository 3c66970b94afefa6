package forwarding_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/router/routertest"
	"github.com/bdi-router/bdi-router/subscriptions"
)

func TestEveryMatchingRouteFiresAndADestinationGetsANotificationOnce(t *testing.T) {
	t.Parallel()
	o := newOffice(t, "in", "in.gate", "out", "cold", "rest")
	o.send("in", "shipped before")
	o.create("sorting", `"in","in.gate","in"`, `{"filters":[{"cel":"data.what.epcs[5] == 'fails to run'"}],"destinations":[{"channel":"out"}]},
		{"label":"^ship","destinations":[{"channel":"out"}]},
		{"filters":[{"suffix":{"subject":"reefer"}}],"destinations":[{"name":"out"},{"channel":"cold"}]},
		{"default":true,"destinations":[{"channel":"rest"}]}`)
	o.send("in", "shipping", "ship reefer", "a reefer", "other")
	o.settled("sorting")
	first := o.send("in.gate", "ship at the gate")[0]

	rule := o.settled("sorting")
	wantLabels(t, o.history("out"), "shipping", "ship reefer", "a reefer", "ship at the gate")
	wantLabels(t, o.history("cold"), "ship reefer", "a reefer")
	wantLabels(t, o.history("rest"), "other")
	if out := rule.Destinations[0]; out.Name != "out" || out.Forwarded != 4 {
		t.Errorf("the counters say %+v", out)
	}
	got := o.history("out")[3]
	if got.Origin != o.url("in.gate") || got.OriginID != first.ID || got.Data.Link != "https://source.example/events/"+first.ID || got.Source != o.url("out") {
		t.Errorf("the link or the origin is not kept: %+v", got)
	}

	dryRun := func(body string) []wire.Routed {
		return routertest.As[wire.List[wire.Routed]](o.Call("POST /v1/rules/sorting/dry-run", body).Must(http.StatusOK)).Items
	}
	tried := dryRun(`{"event":{"label":"ship","what":{"epcs":["reefer"]}}}`)[0]
	if !slices.Equal(tried.Routes, []int{1, 2}) || !slices.Equal(tried.Destinations, []string{"out", "cold"}) {
		t.Errorf("the dry run of an event gave %+v", tried)
	}
	if recent := dryRun(``); len(recent) != 6 || !slices.Equal(recent[4].Routes, []int{3}) {
		t.Errorf("the dry run of history gave %+v", recent)
	}
	if other := dryRun(`{"source":"in.gate","routes":[` + to(channel("cold")) + `]}`); len(other) != 1 || !slices.Equal(other[0].Destinations, []string{"cold"}) {
		t.Errorf("the dry run of other routes gave %+v", other)
	}
	o.Call("GET /v1/subscriptions", "").Must(http.StatusOK, `"items":[]`)
	if len(o.history("in")) != 6 {
		t.Error("a dry run stored its event")
	}
}

func TestASpreadKeepsEachSubjectWithOneDestination(t *testing.T) {
	t.Parallel()
	o, boxes := newOffice(t, "in", "a", "b", "c"), numbered("box", 60)
	spread := func(names ...string) string {
		for i, name := range names {
			names[i] = channel(name)
		}
		return `{"spread":true,"destinations":[` + strings.Join(names, ",") + `]}`
	}
	o.create("share", `"in"`, spread("a", "b"))
	o.send("in", boxes...)
	o.settled("share")
	a, b := labelsOf(o.history("a")), labelsOf(o.history("b"))
	if len(a) < 15 || len(b) < 15 || !slices.Equal(slices.Sorted(slices.Values(slices.Concat(a, b))), slices.Sorted(slices.Values(boxes))) {
		t.Fatalf("a has %v and b has %v", a, b)
	}
	o.replace("share", spread("c", "b", "a"))
	o.send("in", boxes...)
	o.settled("share")
	moved := labelsOf(o.history("c"))
	stayed := slices.DeleteFunc(slices.Clone(a), func(box string) bool { return slices.Contains(moved, box) })
	if wantLabels(t, o.history("a"), slices.Concat(a, stayed)...); len(moved) < 8 {
		t.Errorf("the new destination got only %v", moved)
	}
}

func TestADestinationThatIsAwayIsCaughtUpInOrderAndHoldsNoOtherBack(t *testing.T) {
	t.Parallel()
	o, sink, labels := newOffice(t, "in", "out"), routertest.NewSink(t), numbered("box", 50)
	sink.Answer(routertest.Always(http.StatusServiceUnavailable))
	secret := o.create("copy", `"in"`, to(hook("erp", sink), channel("out"))).Destinations[0].Secret
	o.send("in", labels...)
	wantLabels(t, o.await("out", 50), labels...)
	o.logged("copy", "waiting", "503")

	// For longer than a subscription's retries last.
	before := len(sink.Attempts())
	o.r.Clock.Move(100 * time.Hour)
	routertest.Eventually(t, "further attempts", func() bool { return len(sink.Attempts()) > before+1 })
	o.r.Restart()
	if erp := o.counted("copy"); erp.Delivery.Lag != 50 || erp.Delivery.DeadLetters != 0 || erp.Secret != "" {
		t.Errorf("while it is away: %+v, %+v", erp, erp.Delivery)
	}
	sink.Answer(nil)
	wantLabels(t, sink.Await(50), labels...)
	verifier, err := standardwebhooks.NewWebhook(secret)
	if first := sink.Attempts()[0]; err != nil || verifier.Verify(first.Body, first.Request.Header) != nil {
		t.Errorf("the signature does not hold under %q", secret)
	}
}

func TestAChangedDestinationKeepsItsPosition(t *testing.T) {
	t.Parallel()
	o, sink := newOffice(t, "in", "spare"), routertest.NewSink(t)
	o.create("copy", `"in"`, to(fmt.Sprintf(`{"webhook":{"url":%q}}`, sink.URL)))
	o.send("in", "one")
	o.settled("copy")
	sink.Answer(routertest.Always(http.StatusBadGateway))
	o.send("in", "two", "three")
	if named := o.replace("copy", to(hook("erp", sink))); named.Destinations[0].Secret != "" {
		t.Error("naming a webhook showed a secret")
	}
	o.replace("copy", to(`{"name":"erp","channel":"spare"}`))
	wantLabels(t, o.await("spare", 2), "two", "three")
}

func TestAnUnnamedDestinationKeepsItsPositionByItsPlace(t *testing.T) {
	t.Parallel()
	o, sink := newOffice(t, "in", "spare", "other"), routertest.NewSink(t)
	sink.Answer(routertest.Always(http.StatusBadGateway))
	o.create("copy", `"in"`, to(fmt.Sprintf(`{"webhook":{"url":%q}}`, sink.URL), channel("other")))
	o.send("in", "one", "two")
	o.replace("copy", to(channel("spare"), channel("other")))
	wantLabels(t, o.await("spare", 2), "one", "two")
}

func TestWhatWaitsGoesByTheRoutesThatItWasPublishedUnder(t *testing.T) {
	t.Parallel()
	o, a, b := newOffice(t, "in"), routertest.NewSink(t), routertest.NewSink(t)
	routes := func(label string) string {
		return fmt.Sprintf(`{"label":%q,"destinations":[%s]},{"default":true,"destinations":[%s]}`, label, hook("a", a), hook("b", b))
	}
	a.Answer(routertest.Always(http.StatusServiceUnavailable))
	o.create("sorting", `"in"`, routes("^x"))
	o.send("in", "x1", "y1")
	b.Await(1)
	o.replace("sorting", routes("^y"))
	o.send("in", "x2", "y2")
	o.replace("sorting", routes("^z"))
	o.send("in", "y3", "z3")
	o.r.Restart()
	a.Answer(nil)
	o.settled("sorting")
	wantLabels(t, a.Accepted(), "x1", "y2", "z3")
	wantLabels(t, b.Accepted(), "y1", "x2", "y3")
}

func TestPausingGoneAndDeleting(t *testing.T) {
	t.Parallel()
	o, sink := newOffice(t, "in"), routertest.NewSink(t)
	routes := to(hook("erp", sink))
	o.send("in", "old")
	o.create("copy", `"in"`, routes, `"paused":true`, `"start":"earliest"`)
	o.send("in", "new")
	if lag := o.counted("copy").Delivery.Lag; lag != 2 || len(sink.Attempts()) > 0 {
		t.Fatalf("paused, it has a lag of %d after %d attempts", lag, len(sink.Attempts()))
	}
	sink.Answer(routertest.Always(http.StatusGone))
	o.replace("copy", routes)
	routertest.Eventually(t, "the suspension", func() bool { return strings.Contains(o.rule("copy").Destinations[0].Delivery.Waiting, "410") })
	sink.Answer(nil)
	o.replace("copy", routes)
	wantLabels(t, sink.Await(2), "old", "new")

	o.Call("DELETE /v1/rules/copy", "").Must(http.StatusNoContent)
	if left := o.r.API.Registry.ByConsumer.Count(o.ID); left != 0 {
		t.Errorf("%d subscriptions are left", left)
	}
}

func TestWhatAChannelCanNeverTakeIsSetAsideAndTheRestGoesOn(t *testing.T) {
	t.Parallel()
	o := newOffice(t)
	o.Channel("in", `"disclosure":"full"`, `"linkTemplate":""`)
	out := o.Channel("out", `"linkTemplate":""`)
	o.create("copy", `"in"`, to(channel("out")))
	linked := func(label string) string {
		return fmt.Sprintf(`{"label":%q,"link":"https://source.example/1","content":"a trade secret"}`, label)
	}
	o.Publish("in", "["+strings.Join([]string{linked("a"), linked("b"), `{"label":"x"}`, `{"label":"y"}`, linked("c")}, ",")+"]")
	got := o.await("out", 3)
	if wantLabels(t, got, "a", "b", "c"); got[0].Data.Content != nil {
		t.Errorf("a channel that discloses metadata has %s", got[0].Data.Content)
	}
	o.logged("copy", "refused", "link: there is none")
	page := routertest.As[wire.List[wire.RuleDeadLetter]](o.Call("GET /v1/rules/copy/dead-letters?limit=1", "").Must(http.StatusOK, `"destination":"out"`))
	rest := routertest.As[wire.List[wire.RuleDeadLetter]](o.Call("GET /v1/rules/copy/dead-letters?after="+page.Next, ""))
	if len(page.Items) != 1 || len(rest.Items) != 1 || rest.Items[0].ID == page.Items[0].ID {
		t.Errorf("the dead letters are %+v and %+v", page, rest)
	}
	o.Call("PATCH "+out, `{"linkTemplate":"https://source.example/{id}"}`).Must(http.StatusOK)
	o.Call("POST /v1/rules/copy/redrive", "").Must(http.StatusOK, `"redriven":2`)
	wantLabels(t, o.await("out", 5), "a", "b", "c", "x", "y")
}

func TestARepeatIsKnownAfterTheDuplicateWindow(t *testing.T) {
	t.Parallel()
	o := newOffice(t, "in", "out")
	o.create("copy", `"in"`, to(channel("out")))
	o.send("in", "one")
	o.settled("copy")
	// Starting afresh repeats what a crash before the position was saved would.
	o.Call("DELETE /v1/rules/copy", "").Must(http.StatusNoContent)
	o.send("in", "two")
	o.r.Clock.Move(72 * time.Hour)
	o.r.Restart()
	o.create("copy", `"in"`, to(channel("out")), `"start":"earliest"`)
	o.settled("copy")
	wantLabels(t, o.history("out"), "one", "two")
}

func TestMissingLegsAreMadeAgainAtTheNextStart(t *testing.T) {
	t.Parallel()
	o := newOffice(t, "in", "out")
	o.create("copy", `"in"`, to(channel("out")))
	o.r.Restart()
	registry := o.r.API.Registry
	leg := registry.ByConsumer.Rows(o.ID)[0]
	stray := leg.Clone()
	stray.ID, stray.Leg = "leg_stray", new(*leg.Leg)
	stray.Leg.Rule = "deleted"
	if _, err := registry.Subscriptions.Update(t.Context(), stray.ID, func(*subscriptions.Subscription) (*subscriptions.Subscription, error) { return stray, nil }); err != nil {
		t.Fatal(err)
	}
	if err := registry.Subscriptions.Delete(t.Context(), leg.ID); err != nil {
		t.Fatal(err)
	}
	o.send("in", "meanwhile")
	o.r.Restart()
	wantLabels(t, o.await("out", 1), "meanwhile")
	routertest.Eventually(t, "the stray leg to go", func() bool { return o.r.API.Registry.ByConsumer.Count(o.ID) == 1 })
}

func TestSecretsAreHiddenAndStayWithTheirAddress(t *testing.T) {
	t.Parallel()
	o, sink := newOffice(t, "in"), routertest.NewSink(t)
	webhook := func(url, secret string) string {
		return fmt.Sprintf(`{"name":"erp","webhook":{"url":%q,"headers":{"X-Key":%q}}}`, url, secret)
	}
	o.create("all", `{"channel":"in","jetstream":{"url":"tls://nats.example","stream":"S","token":"hush"}}`, to(
		`{"nats":{"url":"tls://nats.example","subject":"a","user":"me","password":"hush"}}`,
		`{"router":{"url":"https://other.example/v1/channels/me/in","key":"hush"}}`,
		`{"router":{"url":"https://other.example/v1/channels/me/out","oauth2":{"tokenUrl":"https://other.example/oauth/token","clientId":"me","clientSecret":"hush"}}}`,
	), `"paused":true`)
	made := o.create("copy", `"in"`, to(webhook(sink.URL, "hush")))
	kept := o.replace("copy", to(webhook(sink.URL, wire.Hidden)))
	if !kept.ChangedAt.Equal(made.ChangedAt) || kept.Destinations[0].Secret != "" {
		t.Errorf("sent back as it was shown, it changed: %+v", kept)
	}
	o.Call("PUT /v1/rules/copy", ruleJSON("copy", `"in"`, to(webhook(sink.URL+"2", wire.Hidden)))).Must(http.StatusBadRequest, "give the real value")
	o.send("in", "one")
	if sink.Await(1); sink.Attempts()[0].Request.Header.Get("X-Key") != "hush" {
		t.Error("the header lost its value")
	}
	for _, path := range []string{"/v1/rules", "/v1/rules/all", "/v1/channels/terminal/_audit/notifications"} {
		if shown := string(o.Call("GET "+path, "").Must(http.StatusOK, "all").Body); strings.Contains(shown+o.r.Log(), "hush") || strings.Contains(shown, "whsec_") {
			t.Errorf("%s or the log shows a secret: %s", path, shown)
		}
	}
}
