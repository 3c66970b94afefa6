package console_test

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/router/routertest"
)

var (
	postedForm = regexp.MustCompile(`(?s)<form [^>]*method="post" action="\.?/?([^"]*)".*?</form>`)
	formAction = regexp.MustCompile(`name="do" value="(\w+)"`)
)

type sending struct{ path, action string }

// forms returns what each form that a user can reach may send.
func (u *user) forms() map[sending]bool {
	found := map[sending]bool{}
	for path, page := range u.crawl() {
		for _, form := range postedForm.FindAllStringSubmatch(page, -1) {
			if !checkInput.MatchString(form[0]) {
				u.t.Errorf("%s has a form for %s with no check", path, form[1])
			}
			for _, action := range formAction.FindAllStringSubmatch(form[0], -1) {
				found[sending{"/" + form[1], action[1]}] = true
			}
		}
	}
	return found
}

func TestEveryFormNeedsItsCheckAndItsParty(t *testing.T) {
	t.Parallel()
	r, sink := routertest.Start(t), routertest.NewSink(t)
	owner, consumer := r.Party("terminal"), r.Party("carrier")
	owner.Channel("cargo", `"description":"secret"`)
	owner.Call("POST /v1/jobs", `{"Id":"yearly","Name":"secret","ScheduleCRONUTC":"0 0 1 1 *"}`).Must(http.StatusCreated)
	owner.Call("POST /v1/channels/terminal/cargo/invitations", `{"party":"carrier","purpose":"secret"}`).Must(http.StatusCreated)
	pending := consumer.Subscribe(owner, "cargo", routertest.Pull, `"purpose":"secret"`).ID
	active := consumer.Granted(owner, "cargo", sink.JSON(), `"identifiers":["secret"]`).ID
	owner.Publish("cargo", routertest.Event("loading", "secret"))
	owner.Carry("/v1/channels/terminal/cargo/export", "")
	cursor := sink.Await(1)[0].Cursor

	stranger, tried := signIn(t, r, "stranger", false), map[string]bool{}
	anyones := map[string]bool{"leave": true, "create": true, "subscribe": true}
	inputs := []string{"party", "terminal", "grace", "1h", "overlap", "1h", "from", "1h", "add", box, "container", box, "cursor", cursor}
	for _, u := range []*user{signIn(t, r, "terminal", true), signIn(t, r, "carrier", false)} {
		for form := range u.forms() {
			tried[form.action], u.check = true, ""
			u.post(form.path, form.action, inputs...).must(http.StatusForbidden, "another site")
			if anyones[form.action] || form.path == "/party?id=stranger" { // it may revoke its own tokens
				continue
			}
			page := stranger.post(form.path, form.action, inputs...)
			if page.StatusCode != http.StatusNotFound && page.StatusCode != http.StatusForbidden || strings.Contains(page.html, "another site") {
				t.Errorf("%v gives a stranger status %d", form, page.StatusCode)
			}
			page.lacks("secret")
		}
	}
	for action := range strings.FieldsSeq("approve deny revoke add remove accept follow test replay rotate move cancel close invite file fire delete suspend link") {
		if !tried[action] {
			t.Errorf("no page has a form to %s", action)
		}
	}
	if waiting, running := owner.Subscription(pending), owner.Subscription(active); waiting.Status != wire.Pending || running.Status != wire.Active || *running.IdentifierCount != 1 {
		t.Errorf("the subscriptions are now %+v and %+v", waiting, running)
	}
}
