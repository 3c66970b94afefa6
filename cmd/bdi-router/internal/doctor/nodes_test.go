package doctor_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bdi-router/bdi-router/router"
	"github.com/bdi-router/bdi-router/router/routertest"
)

func TestANodeIsHeldAgainstTheOthers(t *testing.T) {
	t.Parallel()
	nodes := routertest.Nodes(t, 3)
	for _, node := range nodes {
		node.Config.Data = fresh(t).Data
	}
	routertest.StartAll(nodes...)[2].Shutdown()
	c := nodes[0].Config
	at := func(i int) string { return "  node at " + c.Nodes[i] + ": " }
	expect(t, c, "ok  "+at(0)+"node0 answers", "ok  "+at(1)+"node1 answers", "warn"+at(2)+"none answers", "ok    mode of --cluster-secret-file")

	twin := c
	twin.Data = filepath.Join(t.TempDir(), "new")
	expect(t, twin, "FAIL"+at(0)+"another node is named node0 too")
	nodes[1].Shutdown()
	expect(t, c, "FAIL  cluster: only 1 of 3 nodes")

	c.ClusterSecretFile = filepath.Join(t.TempDir(), "secret")
	must(t, os.WriteFile(c.ClusterSecretFile, []byte(strings.Repeat("hush", 16)), 0o600))
	expect(t, c, "FAIL"+at(0), "has another cluster secret")

	c.Cluster = router.Cluster{}
	expect(t, c, "FAIL  cluster: ", "start it with --cluster")
}
