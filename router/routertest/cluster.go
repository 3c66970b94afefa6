package routertest

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Cluster is real processes that are one router. Every connection to a node,
// from a party or from another node, passes a link that the test owns.
type Cluster struct {
	Nodes []*Node

	// Flags are given to each node that starts from now on.
	Flags []string

	t      testing.TB
	tokens map[string]string
}

// Node is a process of a cluster.
type Node struct {
	*Process
	Name string

	// Door and NATSDoor are where parties reach it, through all its restarts.
	Door, NATSDoor *Link

	cluster *Cluster
	joining []string        // the flags that make it a node
	routes  map[*Node]*Link // by which each node, itself too, reaches it
	listens string          // where those lead
}

// StartCluster starts so many nodes on new folders, until the test ends. One
// node is a router that runs alone. Their logs are the test's artifacts.
func StartCluster(t testing.TB, size int, flags ...string) *Cluster {
	t.Helper()
	c := &Cluster{t: t, Flags: flags, tokens: map[string]string{}}
	for i := range size {
		n := &Node{Process: newProcess(t), Name: fmt.Sprint("node", i+1), Door: NewLink(t), NATSDoor: NewLink(t), cluster: c, routes: map[*Node]*Link{}}
		n.tokens, c.Nodes = c.tokens, append(c.Nodes, n)
		t.ArtifactDir() // so that it outlasts the cleanup below
		t.Cleanup(n.saveLog)
	}
	if size > 1 {
		c.connect()
	}
	c.Start(c.Nodes...)
	return c
}

func (c *Cluster) connect() {
	secret := secretFile(c.t)
	for _, from := range c.Nodes {
		var addresses []string
		for _, to := range c.Nodes {
			to.routes[from] = NewLink(c.t)
			addresses = append(addresses, to.routes[from].Address())
		}
		from.joining = []string{"--node", from.Name, "--cluster", strings.Join(addresses, ","), "--cluster-secret-file", secret}
	}
}

// Start launches these nodes together, and waits until they are ready.
func (c *Cluster) Start(nodes ...*Node) {
	c.t.Helper()
	for _, n := range nodes {
		n.Launch()
	}
	for _, n := range nodes {
		if !n.Await() {
			c.t.Fatalf("%s ended: %s", n.Name, n.command.ProcessState)
		}
	}
}

// Launch starts the node again, once its last process has ended.
func (n *Node) Launch() {
	n.t.Helper()
	n.saveLog()
	n.Flags = slices.Concat([]string{"--public-url", "https://router.example"}, n.cluster.Flags)
	if n.joining != nil {
		n.listens = FreeAddress(n.t)
		n.Flags = slices.Concat(n.Flags, n.joining, []string{"--cluster-listen", n.listens})
	}
	n.Process.Launch()
	for _, route := range n.routes {
		route.Lead(n.listens)
	}
}

// Await is the process's, and then opens the node's doors.
func (n *Node) Await() (ready bool) {
	n.t.Helper()
	if ready = n.Process.Await(); !ready {
		n.cutLinks()
		return false
	}
	n.Door.Lead(n.URL)
	n.NATSDoor.Lead(strings.TrimPrefix(n.NATS, "nats://"))
	return true
}

// Kill is the process's.
func (n *Node) Kill() {
	n.Process.Kill()
	n.cutLinks()
}

// Stop is the process's.
func (n *Node) Stop() {
	n.t.Helper()
	n.Process.Stop()
	n.cutLinks()
}

// cutLinks is for a process that is gone, whose ports are anyone's.
func (n *Node) cutLinks() {
	n.Door.Cut()
	n.NATSDoor.Cut()
	for _, route := range n.routes {
		route.Cut()
	}
}

// Ready reports whether the node says that it is.
func (n *Node) Ready() bool {
	answer, err := (&Party{T: n.t, URL: n.Door.URL}).Try("GET /readyz", "")
	return err == nil && answer.Status == http.StatusOK
}

// Party returns a party that calls this node.
func (n *Node) Party(id string) *Party {
	n.t.Helper()
	party := n.Process.Party(id)
	party.URL, party.Patient = n.Door.URL, n.joining != nil
	return party
}

// Isolate applies sever, such as (*Link).Cut, to the links between a node and the
// others, until Heal. Parties still reach it.
func (c *Cluster) Isolate(n *Node, sever func(*Link)) {
	for _, other := range c.Nodes {
		// Nodes tell each other the address at which they reach themselves.
		other.routes[other].Cut()
		if other != n {
			sever(n.routes[other])
			sever(other.routes[n])
		}
	}
}

// Heal lets all nodes that run reach each other.
func (c *Cluster) Heal() {
	for _, n := range c.Nodes {
		for _, route := range n.routes {
			if !n.Ended() {
				route.Lead(n.listens)
			}
		}
	}
}

// saveLog adds what the last process has logged to the node's file.
func (n *Node) saveLog() {
	if n.log == nil {
		return
	}
	file, err := os.OpenFile(filepath.Join(n.t.ArtifactDir(), n.Name+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err == nil {
		defer file.Close()
		_, err = file.WriteString(n.Log())
	}
	if err != nil {
		n.t.Errorf("save the log of %s: %v", n.Name, err)
	}
}
