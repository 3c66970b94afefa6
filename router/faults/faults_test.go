//go:build unix

package faults

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/bdi-router/bdi-router/router/routertest"
)

// pastLease is longer than a node's lease.
const pastLease = 4 * time.Second

// A fault hits one node or all, and returns once all run again.
type fault struct {
	name  string
	apply func(r *run, node *routertest.Node)
}

var (
	killOne   = fault{"kill one", (*run).killOne}
	killAll   = fault{"kill all", func(r *run, _ *routertest.Node) { r.killAll() }}
	freeze    = fault{"freeze", (*run).freeze}
	isolate   = fault{"partition", (*run).isolate}
	roll      = fault{"rolling restart", (*run).roll}
	fillStore = fault{"full store", (*run).fill}
	damage    = fault{"damaged block", (*run).damage}
)

// killOne keeps the node away until the others have taken over all its work.
func (r *run) killOne(node *routertest.Node) {
	node.Kill()
	killed := time.Now()
	took := r.awaitFlow(killed)
	r.await(func() string { return "the backlog" }, func() bool { return r.caughtUp(killed) })
	took["backlog"] = time.Since(killed)
	for what, length := range took {
		r.resumes[what] = append(r.resumes[what], length)
	}
	r.t.Logf("    publishing resumed in %.1f s, and all had caught up in %.1f s", took["publishing"].Seconds(), took["backlog"].Seconds())
	r.cluster.Start(node)
}

func (r *run) killAll() {
	for _, n := range r.cluster.Nodes {
		n.Signal(syscall.SIGKILL)
	}
	for _, n := range r.cluster.Nodes {
		n.Kill()
	}
	r.cluster.Start(r.cluster.Nodes...)
}

// freeze wakes a node that holds calls, pushes and writes from before it lost its lease.
func (r *run) freeze(node *routertest.Node) {
	node.Signal(syscall.SIGSTOP)
	r.outlastLease()
	node.Signal(syscall.SIGCONT)
}

func (r *run) outlastLease() {
	began := time.Now()
	if len(r.cluster.Nodes) > 1 {
		r.awaitFlow(began)
	}
	time.Sleep(pastLease - time.Since(began))
}

// isolate breaks a node's connections to the others, or lets them fall silent.
func (r *run) isolate(node *routertest.Node) {
	r.cluster.Isolate(node, []func(*routertest.Link){(*routertest.Link).Cut, (*routertest.Link).Hold}[r.random.IntN(2)])
	r.outlastLease()
	routertest.Eventually(r.t, node.Name+" to know that it is alone", func() bool { return !node.Ready() })
	alone := node.Party(owners[0])
	alone.Patient = false
	alone.Call("GET /v1/channels/"+alone.ID+"/cargo/notifications", "").Must(http.StatusServiceUnavailable)
	r.cluster.Heal()
}

// roll restarts each node cleanly, and goes on as soon as that is ready.
func (r *run) roll(first *routertest.Node) {
	at := slices.Index(r.cluster.Nodes, first)
	for _, n := range slices.Concat(r.cluster.Nodes[at:], r.cluster.Nodes[:at]) {
		n.Stop()
		r.cluster.Start(n)
	}
}

// fill gives the store a budget with little room to spare, until every owner is refused.
func (r *run) fill(node *routertest.Node) {
	var stored int64
	for _, block := range blocks(node, "LOG_[1-9]") {
		if info, err := os.Stat(block); err == nil {
			stored += info.Size()
		}
	}
	roomy := r.cluster.Flags
	r.cluster.Flags = append(slices.Clip(roomy), "--disk-budget", fmt.Sprint(stored*95/100+100<<10))
	r.with(func() { r.budgeted = true; clear(r.refusals) })
	r.killAll()
	routertest.Eventually(r.t, "every owner to be refused", func() (all bool) {
		r.with(func() { all = len(r.refusals) == len(owners) })
		return all
	})
	r.cluster.Flags = roomy
	r.killAll()
	r.with(func() { r.budgeted = false })
}

// blocks finds the files with the messages of a node's streams.
func blocks(node *routertest.Node, streams string) (paths []string) {
	_ = filepath.WalkDir(node.Data, func(path string, _ fs.DirEntry, _ error) error { // files come and go meanwhile
		stream := filepath.Base(filepath.Dir(filepath.Dir(path)))
		if wanted, _ := filepath.Match(streams, stream); wanted && filepath.Ext(path) == ".blk" {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}
