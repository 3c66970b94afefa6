package cluster

import (
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/bdi-router/bdi-router/router/broker"
)

// phase is where a node is in its life. The numbers are stored.
type phase int32

const (
	joining phase = iota
	working
	leaving // it hands its duties over
	gone
)

// member is a node's row. Each write of it renews the node's lease.
type member struct {
	Life     string `json:"life"`
	Phase    phase  `json:"phase"`
	Version  string `json:"version"`
	DiskUsed int64  `json:"diskUsed"`
	DiskFree int64  `json:"diskFree"`
}

func (n *Node) describe() *member {
	m := &member{Life: n.life, Phase: phase(n.phase.Load()), Version: n.config.Version}
	m.DiskUsed, m.DiskFree = n.config.Disk()
	return m
}

// sighting is what this node last heard of one.
type sighting struct {
	member
	at      time.Time
	applied uint64
}

// lapses is when the node is certain to have stopped, unless it renews its lease.
func (s sighting) lapses() time.Time {
	if s.Phase == gone {
		return time.Time{}
	}
	return s.at.Add(leaseLife)
}

func (n *Node) sight(name string, _, m *member) {
	n.mu.Lock()
	if m == nil {
		delete(n.sighted, name)
	} else if known := n.sighted[name]; known != nil {
		known.member, known.at = *m, time.Now()
	} else {
		n.sighted[name] = &sighting{member: *m, at: time.Now()}
	}
	n.mu.Unlock()
	n.news.Raise()
}

// sighting returns the zero value for a node that is not known, which has so lapsed.
func (n *Node) sighting(name string) sighting {
	n.mu.Lock()
	defer n.mu.Unlock()
	if known := n.sighted[name]; known != nil {
		return *known
	}
	return sighting{}
}

func (n *Node) names() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Sorted(maps.Keys(n.sighted))
}

func (n *Node) alive(name string) bool { return time.Now().Before(n.sighting(name).lapses()) }

// in reports whether a node may be taken to be in one of these phases. After an
// election every lease has run out, so the others get a moment to renew theirs.
func (n *Node) in(name string, phases ...phase) bool {
	s, l := n.sighting(name), n.lease.Load()
	return slices.Contains(phases, s.Phase) && (time.Now().Before(s.lapses()) || l == nil || time.Since(l.since) < 2*beatEvery)
}

// report logs each node that has gone away or come back.
func (n *Node) report(away map[string]bool) {
	for _, name := range n.names() {
		was := away[name]
		if away[name] = !n.in(name, joining, working, leaving); away[name] && !was {
			n.config.Log.Warn("a node is away", "node", name)
		} else if was && !away[name] {
			n.config.Log.Info("a node is back", "node", name)
		}
	}
}

// forgetReplaced removes the rows of dead nodes, once as many others are alive
// as the cluster has. Those of a restored cluster may have had other names.
func (n *Node) forgetReplaced(ctx context.Context) {
	names := n.names()
	dead := slices.DeleteFunc(slices.Clone(names), n.alive)
	for _, name := range dead {
		if len(names)-len(dead) >= n.config.Size {
			_ = n.rows.Delete(ctx, name) // or else the next time
		}
	}
}

const progressNews = "progress"

// tellProgress tells the other nodes how far this one has applied the state.
func (n *Node) tellProgress(ctx context.Context) {
	for {
		applied, advanced := n.config.State.Applied()
		n.publish(progressNews, append(binary.BigEndian.AppendUint64(nil, applied), n.config.Name...))
		select {
		case <-advanced:
		case <-ctx.Done():
			return
		}
	}
}

func (n *Node) hearProgress(news []byte) {
	n.mu.Lock()
	if known := n.sighted[string(news[8:])]; known != nil {
		known.applied = binary.BigEndian.Uint64(news)
	}
	n.mu.Unlock()
	n.progress.Raise()
}

// Spread implements broker.Nodes. This node has the revision, and so has seen
// each lease that was given before it; a later one proves that its holder has it too.
func (n *Node) Spread(ctx context.Context, revision uint64) error {
	for _, name := range n.names() {
		lapses := n.sighting(name).lapses()
		for name != n.config.Name {
			progress := n.progress.Next()
			if s := n.sighting(name); s.applied >= revision || s.Phase == gone || !time.Now().Before(lapses) {
				break
			}
			select {
			case <-progress:
			case <-time.After(time.Until(lapses)):
			case <-ctx.Done():
				return fmt.Errorf("await node %s: %w", name, broker.ErrUnconfirmed)
			}
		}
	}
	return nil
}
