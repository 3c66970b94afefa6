package acceptance

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/router"
	"github.com/bdi-router/bdi-router/router/routertest"
)

func TestANodeThatDoesNotBelongStopsWithTheCause(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, 3)
	other := routertest.Start(t)
	other.Shutdown()
	wrongSecret := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(wrongSecret, []byte(strings.Repeat("x", 40)), 0o600); err != nil {
		t.Fatal(err)
	}
	last := nodes[2]
	last.Shutdown()
	sound := last.Config
	for cause, change := range map[string]func(*router.Config){
		"has another cluster secret":          func(c *router.Config) { c.ClusterSecretFile = wrongSecret },
		"another node is named node0 too":     func(c *router.Config) { c.Data, c.Node = t.TempDir(), "node0" },
		"the two are different routers":       func(c *router.Config) { c.Data = other.Config.Data },
		"is that of node node2":               func(c *router.Config) { c.Node = "node3" },
		"--partitions is 4 here, and 3":       func(c *router.Config) { c.Partitions = 4 },
		"--public-url is https://new.example": func(c *router.Config) { c.PublicURL = "https://new.example" },
		"start it with --cluster":             func(c *router.Config) { c.Cluster = router.Cluster{} },
		"three or more different":             func(c *router.Config) { c.Nodes = c.Nodes[:2] },
		"needs --public-url":                  func(c *router.Config) { c.PublicURL = "" },
	} {
		last.Config = sound
		change(&last.Config)
		if err := last.Try(t.Context()); err == nil || !strings.Contains(err.Error(), cause) {
			t.Fatalf("want %q, got %v", cause, err)
		}
	}
	last.Config = sound
	last.Restart()
	awaitSharing(t, nodes...)
	other.Restart() // its store was left alone
}

// It takes processes, as NATS leaks the streams that a node is still opening when it is stopped.
func TestANodeWithAnotherSigningKeyStops(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("a cluster holds elections, which take seconds")
	}
	cluster, other := routertest.StartCluster(t, 3), routertest.Start(t)
	last := cluster.Nodes[2]
	last.Stop()
	own := copyKey(t, other.Config.Data, last.Data)
	if last.Launch(); last.Await() || !strings.Contains(last.Log(), "signing key in the data folder") {
		t.Fatalf("the node logged %s", last.Log())
	}
	if bytes.Equal(own, copyKey(t, cluster.Nodes[0].Data, last.Data)) {
		t.Error("the wrong key was written over")
	}
	cluster.Start(last)
}

// copyKey copies a signing key between data folders, and returns the one that it replaces.
func copyKey(t *testing.T, from, to string) (replaced []byte) {
	t.Helper()
	key, noKey := os.ReadFile(filepath.Join(from, "signing-key"))
	replaced, err := os.ReadFile(filepath.Join(to, "signing-key"))
	if err := errors.Join(noKey, err, os.WriteFile(filepath.Join(to, "signing-key"), key, 0o600)); err != nil {
		t.Fatal(err)
	}
	return replaced
}

func TestANodeThatWaitsForTheOthersRefusesCalls(t *testing.T) {
	t.Parallel()
	node := routertest.Nodes(t, 3)[0]
	node.Config.Listen = routertest.FreeAddress(t)
	caller := &routertest.Party{T: t, URL: "http://" + node.Config.Listen}
	ctx, giveUp := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- node.Try(ctx) }()
	defer func() {
		if giveUp(); !errors.Is(<-ended, context.Canceled) {
			t.Error("the node did not go on waiting")
		}
	}()
	routertest.Eventually(t, "the node to listen", func() bool {
		answer, err := caller.Try("GET /healthz", "")
		return err == nil && answer.Status == http.StatusOK
	})
	for _, route := range []string{"GET /readyz", "POST /v1/channels/owner/cargo/events"} {
		if answer := caller.Call(route, "").Must(http.StatusServiceUnavailable, "waits for its other nodes"); answer.Header.Get("Retry-After") == "" {
			t.Errorf("%s has no Retry-After", route)
		}
	}
}

func TestOneNodesFolderBringsBackACluster(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, 3)
	owner := nodes[0].Party("owner")
	owner.Channel("cargo")
	owner.Publish("cargo", routertest.Event("unloading", "kept"))
	owner.Via(nodes[1]).Call("GET /v1/channels/owner/cargo/notifications?after=earliest", "").Must(http.StatusOK, "kept")
	for _, i := range []int{0, 2, 1} {
		nodes[i].Shutdown()
	}
	nodes[0].Config.Data, nodes[2].Config.Data = t.TempDir(), t.TempDir()
	awaitSharing(t, routertest.StartAll(nodes...)...)
	owner.Via(nodes[0]).Call("GET /v1/channels/owner/cargo/notifications?after=earliest", "").Must(http.StatusOK, "kept")
}

func TestARouterGrowsIntoAClusterByBackupAndRestore(t *testing.T) {
	t.Parallel()
	r, sink := routertest.Start(t), routertest.NewSink(t)
	owner, consumer := r.Party("owner"), r.Party("consumer")
	owner.Channel("cargo")
	sub := consumer.Granted(owner, "cargo", sink.JSON())
	owner.Publish("cargo", routertest.Document(routertest.Event("unloading", "first"), routertest.Event("unloading", "second")))
	sink.Await(2)
	before := consumer.Read(sub.ID, "").Items
	consumer.Settled(sub.ID)
	r.Restart() // which saves all progress
	planner{Party: owner}.create("tick", cron("* * * * * *"), `"MissedRuns":"skip"`)
	archive := takeBackup(t, r)
	r.Shutdown()

	nodes, started := routertest.Nodes(t, 3), r.Clock.Now()
	nodes[2].Config.Data = restoredFolder(t, archive)
	routertest.StartAll(nodes...)
	owner.Via(nodes[0]).Publish("cargo", routertest.Event("unloading", "third"))
	if held := consumer.Via(nodes[1]).Read(sub.ID, "").Items; len(held) != 0 {
		t.Errorf("%d were shown before the grant was confirmed", len(held))
	}
	owner.Via(nodes[1]).Call("POST /v1/restore/confirm", "{}").Must(http.StatusOK)
	if got := sink.Await(3); got[2].Subject != "third" {
		t.Errorf("the sink got %s", got[2].Subject)
	}

	// No node ran when the job's next times came, but in a cluster only lateness counts.
	var runs []wire.JobRun
	routertest.Eventually(t, "the cluster to fire the job", func() bool {
		runs = planner{Party: owner.Via(nodes[0])}.history("tick")
		return len(runs) > 0 && runs[0].At.After(started)
	})
	for _, run := range runs {
		if run.Outcome == wire.RunMissed && run.At.Sub(run.Due) < 30*time.Second {
			t.Errorf("a due time that was not 30s late was missed: %+v", run)
		}
	}

	// The node that brought the data is no longer needed for it.
	nodes[2].Shutdown()
	nodes[0].Restart()
	awaitSharing(t, nodes[:2]...)
	if rest := consumer.Via(nodes[0]).Read(sub.ID, "after="+before[0].Cursor).Items; len(rest) != 2 || rest[0].ID != before[1].ID {
		t.Errorf("the old cursor gave %+v", rest)
	}

	// And the way back.
	alone := routertest.Start(t, func(c *router.Config) { c.Data, c.Partitions = restoredFolder(t, takeBackup(t, nodes[1])), 3 })
	t.Cleanup(alone.Shutdown) // before the folder goes
	owner.Via(alone).Call("POST /v1/restore/confirm", "{}").Must(http.StatusOK)
	if all := consumer.Via(alone).Read(sub.ID, "").Items; len(all) != 3 {
		t.Errorf("a cluster's backup gave %d", len(all))
	}
}

func TestNodesEncryptTheirStoresAndChangeTheKeyInTurn(t *testing.T) {
	t.Parallel()
	keyFile := func(letter string) string {
		path := filepath.Join(t.TempDir(), "key")
		if err := os.WriteFile(path, []byte(strings.Repeat(letter, 40)), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	first, second, nodes := keyFile("a"), keyFile("b"), routertest.Nodes(t, 3)
	for _, n := range nodes {
		n.Config.EncryptionKeyFile = first
	}
	routertest.StartAll(nodes...)
	owner, last := nodes[0].Party("owner"), nodes[2]
	owner.Channel("cargo")
	owner.Publish("cargo", routertest.Event("unloading", "trade-secret"))
	last.Shutdown()
	last.Config.EncryptionKeyFile, last.Config.OldEncryptionKeyFile = second, first
	if err := last.Try(t.Context()); err == nil || !strings.Contains(err.Error(), "with the new key on an empty data folder") {
		t.Fatalf("a change of key in place gave %v", err)
	}
	last.Restart(func(c *router.Config) { c.Data, c.OldEncryptionKeyFile = t.TempDir(), "" })
	last.Restart()
	owner.Via(last).Call("GET /v1/channels/owner/cargo/notifications?after=earliest", "").Must(http.StatusOK, "trade-secret")
	last.Shutdown()
	err := filepath.WalkDir(last.Config.Data, func(path string, entry fs.DirEntry, err error) error {
		if content, _ := os.ReadFile(path); bytes.Contains(content, []byte("trade-secret")) {
			t.Errorf("%s is in the clear", entry.Name())
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
