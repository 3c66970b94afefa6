package console_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/router/routertest"
)

func TestAnyNodeAnswersASignIn(t *testing.T) {
	if testing.Short() {
		t.Skip("starts three processes")
	}
	t.Parallel()
	nodes := routertest.StartCluster(t, 3).Nodes
	maker := &routertest.Party{T: t, URL: nodes[0].Door.URL, Patient: true}
	token, err := routertest.Command(t, "token", "operator", "--operator", "--data", nodes[0].Data).Output()
	check(t, err)
	maker.Token = strings.TrimSpace(string(token))
	link := routertest.As[wire.ConsoleLink](maker.Call("POST /v1/console-links", `{"party":"terminal","operator":true}`).Must(http.StatusCreated)).URL

	// A cookie is for a host, whatever the port, so this is one browser behind a load balancer.
	u := userAt(t, "")
	on := func(n int) *user {
		// A node that has stalled refuses calls until it has its lease again.
		maker.URL, u.url = nodes[n].Door.URL, nodes[n].Door.URL
		maker.Call("GET /v1/whoami", "").Must(http.StatusOK)
		return u
	}
	on(1).enter(link).must(http.StatusOK, "<h1>Overview")
	userAt(t, nodes[2].Door.URL).enter(link).must(http.StatusUnauthorized)
	on(2).post("/new-channel", "create", "name", "cargo", "disclosure", "full").must(http.StatusOK, "The channel is created")
	await := on(0).watch("/channels")
	on(1).post("/channels/cargo/publish", "test", "container", box).must(http.StatusOK, "Published 1 event")
	await("<span>1</span>")
	for n, node := range nodes {
		on(n).get("/health").must(http.StatusOK, "node1", "node2", "node3", node.Name+`</strong> <span class="status busy">This node`)
		u.get("/jobs").must(http.StatusOK, "No jobs yet")
	}
	on(2).post("/sign-out", "leave").must(http.StatusOK, "<h1>Sign in")
	await("event: gone")
}
