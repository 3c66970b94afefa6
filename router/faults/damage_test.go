//go:build unix

package faults

import (
	"cmp"
	"encoding/binary"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/bdi-router/bdi-router/router/routertest"
)

// harms change a block, from a place in it.
var harms = map[string]func(block []byte, at int) []byte{
	"truncated": func(block []byte, at int) []byte { return block[:at] },
	"overwritten": func(block []byte, at int) []byte {
		copy(block[at:], "not what was stored")
		return block
	},
}

// harm damages the largest block of some streams, at a share of its length. Of a
// log it takes the newest, as a node finds damage in the others only by reading them.
func harm(t *testing.T, node *routertest.Node, stream, how string, share float64) {
	t.Helper()
	var path string
	var largest []byte
	all := blocks(node, stream)
	if strings.HasPrefix(stream, "LOG") {
		all = []string{slices.MaxFunc(all, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })}
	}
	for _, block := range all {
		if content, err := os.ReadFile(block); err == nil && len(content) > len(largest) {
			path, largest = block, content
		}
	}
	if err := os.WriteFile(path, harms[how](largest, withinRecord(largest, int(share*float64(len(largest))))), 0o600); err != nil {
		t.Fatal(err)
	}
}

// withinRecord moves a place off the start of a record. A copy that ends there
// cannot be told from one that is behind.
func withinRecord(block []byte, at int) int {
	const hasHeaders = 1 << 31
	start := 0
	for start < at && start+4 <= len(block) {
		start += max(1, int(binary.LittleEndian.Uint32(block[start:])&^hasHeaders))
	}
	if start == at {
		at++
	}
	return at
}

// reportsDamage looks for an error in the log, or for the cause of a refusal to start.
func reportsDamage(node *routertest.Node) bool {
	return slices.ContainsFunc(strings.Split(node.Log(), "\n"), func(line string) bool {
		return strings.Contains(line, "damaged") && (strings.Contains(line, `"level":"ERROR"`) || node.Ended())
	})
}

// damage harms a block of one node, which must say so. If it refuses to start, it gets an empty folder.
func (r *run) damage(node *routertest.Node) {
	[]func(){node.Kill, node.Stop}[r.random.IntN(2)]()
	down := []*routertest.Node{node}
	if r.random.IntN(2) == 0 { // so that the damaged node stands in the elections
		down = r.cluster.Nodes
	}
	for _, n := range down {
		n.Kill()
	}
	stream := []string{"LOG_1", "LOG_2", "KV_state", "S-R3F-*"}[r.random.IntN(4)] // the last are Raft's logs
	how := []string{"truncated", "overwritten"}[r.random.IntN(2)]
	harm(r.t, node, stream, how, 0.1+0.8*r.random.Float64())
	for _, n := range down {
		n.Launch()
	}
	for _, n := range down {
		n.Await() // one that has ended is noticed later
	}
	started := !node.Ended()
	r.t.Logf("    %s %s, with %d down; the node started: %v", stream, how, len(down), started)
	if !reportsDamage(node) {
		r.t.Errorf("%s does not say that it is damaged", node.Name)
	}
	if !started {
		if err := os.RemoveAll(node.Data); err != nil {
			r.t.Fatal(err)
		}
		r.cluster.Start(node)
	}
}

func TestOneNodeNeverServesDamageAsWhole(t *testing.T) {
	for _, c := range []struct {
		stream, how string
		end         func(*routertest.Node)
	}{
		{"LOG_1", "truncated", (*routertest.Node).Kill}, {"LOG_1", "overwritten", (*routertest.Node).Stop},
		{"KV_state", "truncated", (*routertest.Node).Stop}, {"KV_state", "overwritten", (*routertest.Node).Kill},
	} {
		t.Run(c.stream+" "+c.how, func(t *testing.T) {
			t.Parallel()
			node := routertest.StartCluster(t, 1).Nodes[0]
			terminal := node.Party(owners[0])
			terminal.Channel(cargo)
			for range 5 {
				granted := node.Party(consumer).Granted(terminal, cargo, routertest.Pull)
				terminal.Publish(cargo, routertest.Event("loading", "box"))
				terminal.Act(granted.ID, "revoke")
			}
			c.end(node)
			harm(t, node, c.stream, c.how, 0.5)
			if node.Launch(); node.Await() || !strings.Contains(node.Log(), "the store is damaged") || !strings.Contains(node.Log(), c.stream) {
				t.Error("the node has not refused to start, with the cause")
			}
		})
	}
}
