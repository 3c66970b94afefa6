package console_test

import (
	"fmt"
	"net/http"
	"path"
	"testing"

	"github.com/bdi-router/bdi-router/router/routertest"
)

func TestWhatThePagesShowCanBeTyped(t *testing.T) {
	t.Parallel()
	r := routertest.Start(t)
	owner := r.Party("terminal")
	owner.Channel("cargo")
	const event = `{"what":{"epcs":[%q]},"where":{"readPoint":%q},"why":{"bizStep":%q}}`
	owner.Publish("cargo", fmt.Sprintf(event, box, "urn:epc:id:sgln:9521141.00001.0", "staging_outbound"))
	owner.Publish("cargo", fmt.Sprintf(event, "crate", "Quay", "Lashing"))
	planner, forwarder := signIn(t, r, "terminal", false), signIn(t, r, "carrier", false)
	for _, c := range []struct{ input, typed, seen, unseen string }{
		{"steps", "Staging outbound", box, "crate"},
		{"steps", "Lashing", "crate", box},
		{"places", "GLN 9521141.00001.0", box, "crate"},
		{"places", "9521141000014", box, "crate"},
		{"identifiers", "MSKU9070323 " + box, box, "crate"},
	} {
		asked := forwarder.post("/subscribe", "subscribe", "owner", "terminal", "channel", "cargo", "sink.type", "pull", c.input, c.typed).must(http.StatusOK)
		planner.get("/requests/"+path.Base(asked.Request.URL.Path)).must(http.StatusOK, "timeline?of="+c.seen).lacks("timeline?of=" + c.unseen)
	}
}
