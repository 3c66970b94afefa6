//go:build unix

package faults

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bdi-router/bdi-router/router/routertest"
)

var (
	count = flag.Int("faults", 0, "how many faults to apply, of every kind; a short run unless given")
	seed  = flag.Uint64("seed", 1, "chooses the faults, their nodes and the events")
	kinds = flag.String("kinds", "", "only the kinds of fault whose names are in this text")
)

// The short run leaves to one node what takes a cluster longest.
func TestAClusterOutlivesFaults(t *testing.T) {
	t.Parallel()
	faults := []fault{killOne, freeze, isolate, roll, damage}
	if *count > 0 {
		faults = append(faults, killAll, fillStore)
	}
	startRun(t, 3).through(faults...)
}

func TestOneNodeOutlivesFaults(t *testing.T) {
	t.Parallel()
	startRun(t, 1).through(killAll, roll, fillStore)
}

// run is a router under load, and what has been done to it.
type run struct {
	*load
	random  *rand.Rand
	applied map[string]int
	resumes map[string][]time.Duration // after the kill of one node, by what resumed
}

func startRun(t *testing.T, nodes int) *run {
	cluster := routertest.StartCluster(t, nodes, "--partitions", fmt.Sprint(len(owners)))
	r := &run{load: startLoad(t, cluster, *seed), random: rand.New(rand.NewPCG(*seed, 0)), applied: map[string]int{}, resumes: map[string][]time.Duration{}}
	r.awaitFlow(time.Now())
	return r
}

// through applies faults in rounds of one of each kind. Each kind visits the nodes in turn.
func (r *run) through(faults ...fault) {
	defer r.report()
	if *kinds != "" {
		faults = slices.DeleteFunc(faults, func(f fault) bool { return !strings.Contains(*kinds, f.name) })
	}
	first := r.random.IntN(len(r.cluster.Nodes))
	for i := 0; len(faults) > 0 && i < cmp.Or(*count, len(faults)); i++ {
		if i%len(faults) == 0 {
			r.random.Shuffle(len(faults), func(a, b int) { faults[a], faults[b] = faults[b], faults[a] })
		}
		f := faults[i%len(faults)]
		node := r.cluster.Nodes[(first+len(f.name)+r.applied[f.name])%len(r.cluster.Nodes)]
		time.Sleep(time.Duration(r.random.Int64N(int64(time.Second)))) // so that it hits any moment of a job's second
		r.t.Logf("%s fault %d: %s, %s", time.Now().Format(clock), i+1, f.name, node.Name)
		f.apply(r, node)
		r.applied[f.name]++
		r.awaitHealth()
	}
	r.settle()
}

// await is for conditions that cost too much to try often.
func (r *run) await(what func() string, holds func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(callPause) {
		if time.Now().After(deadline) {
			r.t.Fatalf("%s: still waiting for %s", time.Now().Format(clock), what())
		}
	}
}

// awaitFlow waits until every lasting subscriber has something from after a time.
func (r *run) awaitFlow(since time.Time) (took map[string]time.Duration) {
	r.t.Helper()
	r.await(func() string { return fmt.Sprint("news at ", r.stalled(since)) }, func() bool {
		took = r.resumed(since)
		return took != nil
	})
	return took
}

func (r *run) stalled(since time.Time) (stalled []*subscriber) {
	r.with(func() {
		stalled = slices.DeleteFunc(slices.Clone(r.subscribers), func(s *subscriber) bool { return s.passing || !r.firstSince(s, since).IsZero() })
	})
	return stalled
}

func (r *run) awaitHealth() {
	r.t.Helper()
	for _, n := range r.cluster.Nodes {
		r.await(func() string { return n.Name + " to be ready" }, func() bool {
			if n.Ended() {
				r.t.Fatalf("%s has ended by itself", n.Name)
			}
			return n.Ready()
		})
	}
	r.awaitFlow(time.Now())
}

// settle ends the load, reads each node's history, and waits for what is under way.
func (r *run) settle() {
	r.finish()
	r.working.Wait()
	for node := range r.cluster.Nodes {
		for _, owner := range owners {
			r.audit(node, owner)
		}
	}
	r.await(func() string { return "the last deliveries" }, func() bool { return r.check().lost == 0 })
}

func (r *run) report() {
	v := r.check()
	for _, breach := range v.breaches[:min(len(v.breaches), 30)] {
		r.t.Error(breach)
	}
	for _, name := range slices.Sorted(maps.Keys(r.applied)) {
		r.t.Logf("%4d × %s", r.applied[name], name)
	}
	r.with(func() {
		r.t.Logf("%d publishes of %d events, %d firings, %d revocations", r.publishes, len(r.events), v.firings, v.revocations)
	})
	r.t.Logf("%d deliveries, %d lost, %d repeats, %d breaches", v.deliveries, v.lost, v.repeats, len(v.breaches))
	for _, what := range slices.Sorted(maps.Keys(r.resumes)) {
		took := slices.Sorted(slices.Values(r.resumes[what]))
		r.t.Logf("after a kill, %-10s took %.1f s (median), %.1f s (most)", what, took[len(took)/2].Seconds(), took[len(took)-1].Seconds())
	}
}
