package forwarding_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/epcis/notification"
	"github.com/bdi-router/bdi-router/router"
	"github.com/bdi-router/bdi-router/router/federation"
	"github.com/bdi-router/bdi-router/router/routertest"
)

const mine, theirs = "urn:epc:id:bic:CSQU3054383", "urn:epc:id:bic:MSKU9070323"

func subscription(id string) string { return fmt.Sprintf(`{"subscription":%q}`, id) }

func TestAnothersNotificationsAreForwardedOnlyAsTheGrantShowsThem(t *testing.T) {
	t.Parallel()
	owner := newOffice(t, "cargo")
	o, sink := owner.join("forwarder", "copy"), routertest.NewSink(t)
	id := o.Granted(owner.Party, "cargo", routertest.Pull, `"identifiers":["`+mine+`"]`, `"filters":[{"not":{"exact":{"label":"inspecting"}}}]`).ID
	routes := to(channel("copy"), hook("erp", sink))
	o.Call("POST /v1/rules", ruleJSON("copy", subscription(id), routes)).Must(http.StatusForbidden, "does not allow forwarding")
	if !owner.Act(id, "terms", `"forward":true`).Forward {
		t.Error("the subscription does not show the term")
	}
	o.create("copy", subscription(id), routes)
	owner.Publish("cargo", routertest.Document(
		routertest.Event("loading", theirs, mine), routertest.Event("inspecting", mine), routertest.Event("packing", theirs), routertest.Event("shipping", mine)))
	o.settled("copy")
	for _, got := range [][]notification.Notification{o.history("copy"), sink.Accepted()} {
		if wantLabels(t, got, "loading", "shipping"); !slices.Equal(got[0].Data.What.EPCs, []string{mine}) {
			t.Errorf("it has %v", got[0].Data.What.EPCs)
		}
	}

	owner.Call("POST /v1/subscriptions/"+id+"/identifiers", `{"add":[{"id":"`+theirs+`","from":"2020-01-01T00:00:00Z"}]}`).Must(http.StatusOK)
	wantLabels(t, o.await("copy", 4), "loading", "shipping", "loading", "packing")
	o.settled("copy")

	// Each stop is in force when it is answered, and loses nothing.
	for i, c := range []struct{ stop, stopTerms, reason, resume, resumeTerms string }{
		{"pause", ``, "paused", "resume", ``},
		{"terms", `"forward":false`, "does not allow forwarding", "terms", `"forward":true`},
	} {
		owner.Act(id, c.stop, c.stopTerms)
		owner.Publish("cargo", routertest.Event("storing", mine))
		o.r.Restart()
		if stopped := o.rule("copy").SourceStates[0].Stopped; !strings.Contains(stopped, c.reason) || len(o.history("copy")) != 4+i {
			t.Fatalf("after %s it says %q, and has %d", c.stop, stopped, len(o.history("copy")))
		}
		owner.Act(id, c.resume, c.resumeTerms)
		o.await("copy", 5+i)
		o.settled("copy")
	}

	sink.Answer(routertest.Always(http.StatusServiceUnavailable))
	owner.Publish("cargo", routertest.Event("departing", mine))
	o.logged("copy", "waiting", "503")
	// The sink holds a retry, so that none is on its way to it while the grant ends.
	var retried atomic.Bool
	ended, end := context.WithCancel(t.Context())
	defer end()
	sink.Answer(func(*routertest.Push, http.ResponseWriter) int {
		retried.Store(true)
		<-ended.Done()
		return http.StatusServiceUnavailable
	})
	routertest.Eventually(t, "a retry", retried.Load)
	owner.Act(id, "revoke")
	sink.Answer(nil)
	end()
	if rule := o.settled("copy"); rule.SourceStates[0].Stopped != "the subscription is revoked" || slices.Contains(labelsOf(sink.Accepted()), "departing") {
		t.Errorf("after the revocation: %+v, and the sink has %v", rule.SourceStates, labelsOf(sink.Accepted()))
	}
	o.Call("POST /v1/rules/copy/dry-run", "").Must(http.StatusForbidden, "revoked")
}

func TestAGrantThatHasExpiredForwardsNothing(t *testing.T) {
	t.Parallel()
	owner := newOffice(t, "cargo")
	o := owner.join("forwarder", "copy")
	id := o.Granted(owner.Party, "cargo", routertest.Pull, `"forward":true`, fmt.Sprintf(`"expiresAt":%q`, time.Now().Add(time.Hour).Format(time.RFC3339))).ID
	o.create("copy", subscription(id), to(channel("copy")))
	owner.send("cargo", "in time")
	o.await("copy", 1)
	o.r.Clock.Move(2 * time.Hour)
	owner.send("cargo", "late")
	if stopped := o.settled("copy").SourceStates[0].Stopped; stopped != "the subscription is expired" {
		t.Errorf("it says %q", stopped)
	}
	wantLabels(t, o.history("copy"), "in time")
}

func TestAGrantFromAPeerIsForwardedOnItsTerms(t *testing.T) {
	t.Parallel()
	owner, o := newOffice(t, "cargo"), newOffice(t).join("forwarder", "copy")
	trust := func(on office, peer office) {
		on.r.Restart(func(c *router.Config) {
			c.Peers = []federation.PeerConfig{{Name: "peer", URL: peer.URL, Parties: []string{peer.ID}}}
		})
	}
	trust(owner, o)
	trust(o, owner)
	id := o.Granted(owner.Party, "cargo", routertest.Pull, `"forward":true`).ID
	routertest.Eventually(t, "the approval", func() bool { return o.Subscription(id).Forward })
	o.create("copy", subscription(id), to(channel("copy")))
	first := owner.send("cargo", "one")[0]
	if got := o.await("copy", 1)[0]; got.Origin != owner.url("cargo") || got.OriginID != first.ID {
		t.Errorf("got %+v", got)
	}
	owner.Act(id, "terms", `"forward":false`)
	routertest.Eventually(t, "the rule to stop", func() bool { return o.rule("copy").SourceStates[0].Stopped != "" })
}

func TestTheRightToPublishIsCheckedEachTime(t *testing.T) {
	t.Parallel()
	o := newOffice(t, "in")
	other := o.join("other", "shared")
	publishers := "/v1/channels/other/shared/publishers"
	other.Call("POST "+publishers, `{"party":"terminal"}`).Must(http.StatusCreated)
	o.create("copy", `"in"`, to(`{"owner":"other","channel":"shared"}`))
	other.Call("DELETE "+publishers+"/terminal", "").Must(http.StatusNoContent)
	o.send("in", "one")
	o.logged("copy", "waiting", "no channel")
	wantLabels(t, other.history("shared"))
	other.Call("POST "+publishers, `{"party":"terminal"}`).Must(http.StatusCreated)
	if got := other.await("shared", 1)[0]; got.Publisher != "terminal" || got.Owner != "other" {
		t.Errorf("got %+v", got)
	}
}

func TestNoSourceTokenIsGivenForALinkThatWasOnlyPassedOn(t *testing.T) {
	t.Parallel()
	owner := newOffice(t, "cargo")
	o, reader := owner.join("forwarder", "own", "copy", "again"), owner.join("reader")
	id := o.Granted(owner.Party, "cargo", routertest.Pull, `"forward":true`).ID
	reading := reader.Granted(o.Party, "again", routertest.Pull).ID
	o.create("copy", subscription(id)+`,"own"`, to(channel("copy")))
	o.create("again", `"copy"`, to(channel("again")))
	owner.Publish("cargo", `{"link":"https://forwarder.example/accounts"}`)
	o.await("again", 1)
	o.send("own", "its own")
	got := o.await("again", 2)
	token := func(n notification.Notification) routertest.Answer {
		return reader.Call("POST /v1/subscriptions/"+reading+"/source-tokens", fmt.Sprintf(`{"cursor":%q}`, n.Cursor))
	}
	token(got[0]).Must(http.StatusForbidden, "was forwarded")
	if source := routertest.As[wire.SourceToken](token(got[1]).Must(http.StatusCreated)).Source; source != "forwarder" {
		t.Errorf("the token for the forwarder's own link is for %s", source)
	}
}

func TestOriginAndLinkGiveAwayNothingThatAViewWithholds(t *testing.T) {
	t.Parallel()
	o, far := newOffice(t, "out"), newOffice(t, "out")
	o.Channel("in", `"placeBy":"subject"`, `"linkTemplate":"https://source.example/boxes/{subject}"`)
	o.Channel("steps", `"placeBy":"bizStep"`)
	o.Channel("bare", `"disclosure":"link"`)
	type reading struct {
		by office
		id string
	}
	var readings []reading
	for _, owner := range []office{o, far} {
		reader := owner.join("reader")
		for _, terms := range []string{`"identifiers":["` + mine + `"]`, `"disclosure":"link"`} {
			readings = append(readings, reading{reader, reader.Granted(owner.Party, "out", routertest.Pull, terms).ID})
		}
	}
	o.create("copy", `"in"`, to(channel("out"), far.remote("out"), channel("bare")))
	o.Publish("in", routertest.Event("loading", theirs, mine))
	for _, owner := range []office{o, far} {
		if whole := owner.await("out", 1)[0]; !strings.Contains(whole.Origin, "MSKU") || !strings.Contains(whole.Data.Link, "MSKU") || whole.Label != "loading" {
			t.Errorf("the owner sees %+v", whole)
		}
	}
	for _, r := range readings {
		body := r.by.Call("GET /v1/subscriptions/"+r.id+"/notifications", "").Must(http.StatusOK, `"origin":"`+o.url("in._")+`"`).Body
		if strings.Contains(string(body), "MSKU") {
			t.Errorf("a narrower grant shows %s", body)
		}
	}
	o.logged("copy", "refused", "made from the event's subject")

	o.create("steps", `"steps"`, to(channel("bare")))
	o.Publish("steps", routertest.Event("loading", mine))
	if got := o.await("bare", 1); len(got) != 1 || got[0].Origin != o.url("steps._") {
		t.Errorf("a channel that discloses links has %+v", got)
	}
}
