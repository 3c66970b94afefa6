package faults

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/router/routertest"
)

func TestAnImportOutlivesTheNodeThatTookAndRanIt(t *testing.T) {
	t.Parallel()
	const events = 4000
	cluster := routertest.StartCluster(t, 3, "--party-rate", "1000")
	token, err := routertest.Command(t, "token", "operator", "--operator", "--data", cluster.Nodes[0].Data).Output()
	if err != nil {
		t.Fatal(err)
	}
	operator := &routertest.Party{T: t, URL: cluster.Nodes[0].Door.URL, Token: strings.TrimSpace(string(token)), Patient: true}
	channel := cluster.Nodes[0].Party("terminal").Channel(cargo)
	holder := -1
	routertest.Eventually(t, "each node to have its duties", func() bool {
		nodes := routertest.As[wire.List[wire.Node]](operator.Call("GET /v1/nodes", "").Must(http.StatusOK)).Items
		holder = slices.IndexFunc(nodes, func(n wire.Node) bool { return slices.Contains(n.Duties, "operations") })
		held := 0
		for _, n := range nodes {
			held += len(n.Duties)
		}
		// They are dealt out in turn, and one that is not yet at home would move under the import.
		for i, n := range nodes {
			if len(n.Duties) != (held+2-i)/3 {
				return false
			}
		}
		return holder >= 0
	})
	lines := make([]string, events)
	for i := range lines {
		lines[i] = routertest.Event("loading", "box")
	}
	id := cluster.Nodes[holder].Party("terminal").Submit(channel+"/import", strings.Join(lines, "\n")).ID
	second, third := cluster.Nodes[(holder+1)%3].Party("terminal"), cluster.Nodes[(holder+2)%3].Party("terminal")
	routertest.Eventually(t, "a part to be published", func() bool { return second.Operation(id).Progress.Done > 0 })
	cluster.Nodes[holder].Kill()

	routertest.Eventually(t, "the import to end", func() bool {
		answer := second.Call("GET /v1/operations/"+id, "")
		return answer.Status == http.StatusOK && routertest.As[wire.Operation](answer).Status.Final()
	})
	second.Call("GET "+second.Ends(id, wire.OperationSucceeded).Log, "").Must(http.StatusOK, "Resumed")
	if exported := bytes.Count(third.Download(second.Carry(channel+"/export", "")), []byte("\n")); exported != events {
		t.Errorf("%d events were imported, and %d exported", events, exported)
	}
}
