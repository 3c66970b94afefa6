package federation_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/bdi-router/bdi-router/router/routertest"
)

func TestPreviewLatestAndTimelineAcrossRouters(t *testing.T) {
	p := newPair(t)
	id := p.granted(routertest.Pull)
	told := p.publish("CSQU3054383")
	awaitRead(p.forwarder, id, 1)
	p.terminal.Call("POST /v1/subscriptions/"+id+"/preview", "").Must(http.StatusOK, told)
	for _, path := range []string{"subscriptions/" + id + "/latest", "timeline?identifier=CSQU3054383", "timeline?channel=container"} {
		p.forwarder.Call("GET /v1/"+path, "").Must(http.StatusOK, told)
		if answer := p.inland.Party("inland.other").Call("GET /v1/"+path, ""); strings.Contains(string(answer.Body), told) {
			t.Errorf("%s shows a stranger %s", path, answer.Body)
		}
	}
}
