package acceptance

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz/ishare/isharetest"
	"github.com/bdi-router/bdi-router/authz/registers"
	"github.com/bdi-router/bdi-router/router"
	"github.com/bdi-router/bdi-router/router/routertest"
)

// vetting is a router with an Association, an Authorization and a reputation
// register, all of which think well of the consumer.
type vetting struct {
	*routertest.Router
	t               *testing.T
	association     *isharetest.Association
	authorization   *isharetest.Authorization
	score           atomic.Int64
	owner, consumer *routertest.Party
	sink            *routertest.Sink
}

const wellReputed = `"policy":[
	{"when":"reputation.score < 20","decision":"deny","reason":"too little trust"},
	{"when":"association.adherent && reputation.score >= 50","decision":"approve","validFor":"240h","terms":{"disclosure":"link"}}]`

func newVetting(t *testing.T, settings ...string) *vetting {
	v := &vetting{t: t, association: isharetest.StartAssociation(t, isharetest.Dialects[0]), sink: routertest.NewSink(t)}
	v.score.Store(80)
	reputation := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"score":%d}`, v.score.Load())
	}))
	t.Cleanup(reputation.Close)
	v.Router = routertest.Start(t, func(c *router.Config) {
		v.association.Configure(&c.Registers, c.Clock.Now)
		c.Lookups = []registers.Lookup{{Name: "reputation", URL: reputation.URL + "/{party}"}}
		c.RegisterTimeout = time.Minute
	})
	v.owner, v.consumer = v.Party("EU.EORI.OWNER"), v.Party("EU.EORI.CONSUMER")
	v.association.Enrol(v.owner.ID)
	v.association.Enrol(v.consumer.ID)
	v.authorization = v.association.StartAuthorization(v.owner.ID)
	v.authorization.Permit(v.owner.ID, v.consumer.ID, "cargo")
	v.owner.Channel("cargo", settings...)
	return v
}

func (v *vetting) ask() wire.Subscription {
	return v.consumer.Subscribe(v.owner, "cargo", v.sink.JSON())
}

// passTimeUntil moves the clock on, a check at a time, until a subscription has a status.
func (v *vetting) passTimeUntil(id string, status wire.Status) (sub wire.Subscription) {
	v.t.Helper()
	moved := time.Now().Add(-time.Hour)
	routertest.Eventually(v.t, "the subscription to be "+string(status), func() bool {
		// A register's answer lasts 30 s, so the clock must not jump while one is on its way.
		if time.Since(moved) > 500*time.Millisecond {
			v.Clock.Move(v.Config.OutageGrace)
			moved = time.Now()
		}
		sub = v.owner.Subscription(id)
		return sub.Status == status
	})
	return sub
}

func TestARequestShowsTheOwnerWhatTheRegistersSay(t *testing.T) {
	t.Parallel()
	v := newVetting(t)
	asked := v.ask()
	facts := v.owner.Subscription(asked.ID).Facts
	if asked.Status != wire.Pending || asked.Facts != nil || !facts.Association.Adherent || !facts.Authorization.Permitted ||
		string(facts.Lookups["reputation"]) != `{"score":80}` {
		t.Fatalf("the consumer sees %+v, the owner %+v", asked, facts)
	}
	if notice := v.owner.Inbox("subscription.requested", asked.ID).Data.Content; !strings.Contains(string(notice), `"score":80`) {
		t.Errorf("the owner's inbox has %s", notice)
	}
	awaitTrail(v.consumer, "", "subscription.requested")
	if trail := v.consumer.Call("GET /v1/audit", "").Body; strings.Contains(string(trail), "score") {
		t.Errorf("the consumer's trail has the facts: %s", trail)
	}

	v.association.SetStatus(v.consumer.ID, "Revoked")
	v.Clock.Move(time.Minute)
	v.owner.Call("POST /v1/subscriptions/"+asked.ID+"/approve", "").Must(http.StatusConflict, "no longer")
	v.owner.Act(asked.ID, "approve")
}

func TestAPolicyApprovesDeniesOrLeavesItToAPerson(t *testing.T) {
	t.Parallel()
	v := newVetting(t, wellReputed)
	approved := v.ask()
	if left := approved.ExpiresAt.Sub(v.Clock.Now()); approved.Status != wire.Active || approved.Disclosure != "link" || left > 240*time.Hour || left < 239*time.Hour {
		t.Errorf("with a good score: %+v", approved)
	}
	for score, want := range map[int64]wire.Status{10: wire.Denied, 30: wire.Pending} {
		v.score.Store(score)
		v.Clock.Move(time.Minute)
		if got := v.ask(); got.Status != want || want == wire.Denied && got.Reason != "too little trust" {
			t.Errorf("with a score of %d: %+v", score, got)
		}
	}
}

func TestAPolicyDoesNotUndoAnOwnersRefusal(t *testing.T) {
	t.Parallel()
	r := routertest.Start(t)
	owner, consumer := r.Party("owner"), r.Party("consumer")
	owner.Channel("cargo", `"policy":[{"when":"true","decision":"approve"}]`)
	owner.Channel("cargo.reefer")
	owner.Channel("cargo.prices", `"isolated":true`)
	ask := func(channel string, want wire.Status) string {
		t.Helper()
		sub := consumer.Subscribe(owner, channel, routertest.Pull)
		if sub.Status != want {
			t.Fatalf("a request for %s is %s, want %s", channel, sub.Status, want)
		}
		return sub.ID
	}
	ask("cargo.prices", wire.Pending)
	revoked := owner.Act(ask("cargo.reefer", wire.Active), "revoke")
	consumer.Call("DELETE /v1/subscriptions/"+revoked.ID, "").Must(http.StatusNoContent)
	r.Restart()
	ask("cargo", wire.Pending)
	owner.Act(ask("cargo.reefer", wire.Pending), "approve")
	ask("cargo.reefer", wire.Active)

	owner.Call("POST /v1/channels", `{"name":"bad","policy":[{"when":"asociation.adherent","decision":"approve"}]}`).Must(http.StatusBadRequest, "policy[0].when")
	owner.Call("POST /v1/channels", `{"name":"bad","policy":[{"when":"true","decision":"approve","terms":{"disclosure":"all"}}]}`).Must(http.StatusBadRequest, "policy[0].terms")
}

func TestADeleteThatFailsPartWayKeepsTheOwnersRefusals(t *testing.T) {
	t.Parallel()
	r := routertest.Start(t)
	owner, consumer := r.Party("owner"), r.Party("consumer")
	const approveAll = `"policy":[{"when":"true","decision":"approve"}]`
	path := owner.Channel("cargo", approveAll)
	ask := func() wire.Subscription { return consumer.Subscribe(owner, "cargo", routertest.Pull) }
	owner.Act(ask().ID, "revoke")

	// Until the next start, the store takes changes to subscriptions and bars, and none to channels.
	state, err := r.Broker.Stream(t.Context(), "KV_state")
	if err != nil {
		t.Fatal(err)
	}
	config := state.CachedInfo().Config
	config.Subjects = []string{"$KV.state.subscription.*", "$KV.state.bar.*"}
	if _, err := r.Broker.JetStream.UpdateStream(t.Context(), config); err != nil {
		t.Fatal(err)
	}
	waiting := ask()
	owner.Call("DELETE "+path, "").Must(http.StatusInternalServerError)
	r.Restart()
	if closed, again := consumer.Subscription(waiting.ID), ask(); closed.Status != wire.Closed || again.Status != wire.Pending {
		t.Errorf("after the failure, the request that waited is %s, and a new one %s", closed.Status, again.Status)
	}

	owner.Call("DELETE "+path, "").Must(http.StatusNoContent)
	owner.Channel("cargo", approveAll)
	if again := ask(); again.Status != wire.Active {
		t.Errorf("on a new channel with the name, a request is %s", again.Status)
	}
}

func TestAPolicyDoesNotUndoAnOwnersLimits(t *testing.T) {
	t.Parallel()
	r := routertest.Start(t)
	owner := r.Party("owner")
	channel := owner.Channel("cargo", `"policy":[{"when":"true","decision":"approve"}]`)
	for name, limit := range map[string]func(party, id string){
		"terms":   func(_, id string) { owner.Act(id, "terms", `"disclosure":"link"`) },
		"pause":   func(_, id string) { owner.Act(id, "pause") },
		"removal": func(_, id string) { owner.Act(id, "identifiers", `"remove":["box"]`) },
		"invitation": func(party, _ string) {
			owner.Call("POST "+channel+"/invitations", `{"party":"`+party+`","identifiers":["box"]}`).Must(http.StatusCreated)
		},
		"replacement": func(party, id string) {
			r.Party(party).Call("DELETE /v1/subscriptions/"+id, "").Must(http.StatusNoContent)
			owner.Call("POST "+channel+"/replace", `{"party":"`+party+`"}`).Must(http.StatusOK)
		},
	} {
		consumer := r.Party(name)
		limit(name, consumer.Subscribe(owner, "cargo", routertest.Pull, `"identifiers":["box"]`).ID)
		if again := consumer.Subscribe(owner, "cargo", routertest.Pull); again.Status != wire.Pending {
			t.Errorf("after the owner's %s, a new request is %s", name, again.Status)
		}
	}
	owner.Channel("cargo.prices", `"policy":[{"when":"true","decision":"deny"}]`)
	if asked := r.Party("new").Subscribe(owner, "cargo", routertest.Pull); asked.Status != wire.Pending {
		t.Errorf("a request that covers a daughter with a policy of its own is %s", asked.Status)
	}
}

func TestAnExpelledPartyGainsNothingFromAnOutageOrAPolicy(t *testing.T) {
	t.Parallel()
	v := newVetting(t, `"policy":[{"when":"true","decision":"approve"}]`)
	v.association.SetStatus(v.consumer.ID, "Revoked")
	if asked := v.ask(); asked.Status != wire.Pending {
		t.Errorf("its request is %s", asked.Status)
	}
	v.association.Down()
	v.Clock.Move(time.Minute)
	id := v.owner.Act(v.ask().ID, "approve").ID
	v.association.Up()
	v.passTimeUntil(id, wire.Expired)
}

func TestAGrantLapsesWhenItsFactsNoLongerHold(t *testing.T) {
	t.Parallel()
	for cause, change := range map[string]func(*vetting){
		"Association Register":   func(v *vetting) { v.association.SetStatus(v.consumer.ID, "NotActive") },
		"Authorization Register": func(v *vetting) { v.authorization.Withdraw(v.owner.ID, v.consumer.ID, "cargo") },
		"policy":                 func(v *vetting) { v.score.Store(40) },
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			v := newVetting(t, wellReputed)
			id := v.ask().ID
			change(v)
			if lapsed := v.passTimeUntil(id, wire.Expired); !strings.Contains(lapsed.Reason, cause) {
				t.Errorf("the reason is %q", lapsed.Reason)
			}
			v.consumer.Inbox("subscription.lapsed", id)
			v.consumer.Call("GET /v1/subscriptions/"+id+"/notifications", "").Must(http.StatusForbidden)
		})
	}
}

func TestARegisterThatIsDownApprovesNothingAndLosesNothing(t *testing.T) {
	t.Parallel()
	v := newVetting(t, wellReputed)
	running := v.ask()
	v.association.Down()
	v.Clock.Move(v.Config.RecheckEvery)
	routertest.Eventually(t, "the outage to be noticed", func() bool { return len(v.owner.Subscription(running.ID).Facts.Unavailable) > 0 })
	within := v.owner.Publish("cargo", routertest.Event("loading", "box"))[0].ID
	v.sink.Await(1)

	waiting := v.consumer.Subscribe(v.owner, "cargo", routertest.Pull)
	if seen := v.owner.Subscription(waiting.ID); seen.Status != wire.Pending || !strings.Contains(seen.PolicyNote, "unavailable") {
		t.Fatalf("with the register down: %+v", seen)
	}
	v.passTimeUntil(running.ID, wire.Paused)
	after := v.owner.Publish("cargo", routertest.Event("departing", "box"))[0].ID
	v.consumer.Call("POST /v1/subscriptions/"+running.ID+"/resume", "").Must(http.StatusForbidden, "register")
	if page := v.consumer.Read(running.ID, ""); len(page.Items) != 0 || len(v.sink.Accepted()) != 1 {
		t.Errorf("past the grace period the consumer reads %d and was pushed %d", len(page.Items), len(v.sink.Accepted()))
	}

	v.association.Up()
	v.passTimeUntil(running.ID, wire.Active)
	v.passTimeUntil(waiting.ID, wire.Active)
	if got := v.sink.Await(2); !slices.Equal([]string{got[0].ID, got[1].ID}, []string{within, after}) {
		t.Errorf("the sink got %+v", got)
	}
}
