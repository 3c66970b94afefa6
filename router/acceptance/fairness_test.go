package acceptance

import (
	"bytes"
	"net/http"
	"strings"
	"testing"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/router"
	"github.com/bdi-router/bdi-router/router/routertest"
)

// repeatUntilRefused makes a call until the party has used its share of the audit trail.
func repeatUntilRefused(t *testing.T, call func() routertest.Answer) {
	t.Helper()
	for range 2000 {
		if answer := call(); answer.Status >= http.StatusBadRequest {
			if answer.Must(http.StatusTooManyRequests, "audit trail").Header.Get("Retry-After") == "" {
				t.Error("the refusal has no Retry-After")
			}
			return
		}
	}
	t.Fatal("the party was never refused")
}

func TestOnePartysRequestsCannotFillTheAuditTrail(t *testing.T) {
	t.Parallel()
	r := routertest.Start(t, func(c *router.Config) { c.AuditBudget = 200_000 })
	owner, flooder, quiet := r.Party("owner"), r.Party("flooder"), r.Party("quiet")
	owner.Channel("cargo")
	flooder.Channel("own")
	granted := flooder.Granted(owner, "cargo", routertest.Pull)
	request := func() routertest.Answer {
		return flooder.Call("POST /v1/subscriptions", `{"owner":"owner","channel":"cargo","sink":{"type":"pull"}}`)
	}
	repeatUntilRefused(t, request)
	r.Restart()
	request().Must(http.StatusTooManyRequests)

	// It can still publish, read and withdraw, and the owner on whose trail all that is can go on.
	flooder.Publish("own", routertest.Event("loading", "box"))
	flooder.Read(granted.ID, "")
	flooder.Call("DELETE /v1/subscriptions/"+granted.ID, "").Must(http.StatusNoContent)
	sub := quiet.Granted(owner, "cargo", routertest.Pull)
	awaitTrail(owner, "subscription="+sub.ID, "subscription.requested", "subscription.approved")
}

func TestASourcesChecksCannotUseUpItsConsumersShare(t *testing.T) {
	t.Parallel()
	r := routertest.Start(t, func(c *router.Config) { c.AuditBudget = 200_000 })
	owner, consumer := r.Party("owner"), r.Party("consumer")
	owner.Channel("cargo")
	sub := consumer.Granted(owner, "cargo", routertest.Pull)
	owner.Publish("cargo", routertest.Event("loading", "box"))
	cursor := consumer.Read(sub.ID, "").Items[0].Cursor
	issue := func() routertest.Answer {
		return consumer.Call("POST /v1/subscriptions/"+sub.ID+"/source-tokens", `{"cursor":"`+cursor+`"}`)
	}
	token := routertest.As[wire.SourceToken](issue().Must(http.StatusCreated)).AccessToken
	for range 200 {
		owner.Call("POST /v1/introspect", "token="+token).Must(http.StatusOK, `"active":true`)
	}
	issue().Must(http.StatusCreated)
	routertest.Eventually(t, "the checks to be counted", func() bool {
		return bytes.Contains(r.Operator("operator").Call("GET /v1/audit?router=true", "").Body, []byte("beyond the party's share"))
	})
	repeatUntilRefused(t, issue)
}

func TestAPublishThatFindsNoRoomCreatesNoChannel(t *testing.T) {
	t.Parallel()
	r := routertest.Start(t, func(c *router.Config) { c.PartyBytes = 5000 })
	owner := r.Party("owner")
	path := owner.Channel("cargo", `"autoCreate":true`)
	owner.Call("POST "+path+".new.deep/events", documentAbout(subjectsFor("box", 20, 20)...)).Must(http.StatusInsufficientStorage)
	if list := owner.Call("GET /v1/channels", "").Must(http.StatusOK).Body; strings.Contains(string(list), "cargo.new") {
		t.Errorf("the channels are %s", list)
	}
	owner.Publish("cargo.new.deep", routertest.Event("loading", "box"))
}
