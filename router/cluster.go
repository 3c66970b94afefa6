package router

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"time"

	"github.com/bdi-router/bdi-router/api"
	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/router/await"
	"github.com/bdi-router/bdi-router/router/broker"
	"github.com/bdi-router/bdi-router/router/cluster"
	"github.com/bdi-router/bdi-router/router/cluster/muster"
	"github.com/bdi-router/bdi-router/router/datadir"
)

// Cluster makes the router one node of several.
type Cluster struct {
	Nodes             []string `name:"cluster" placeholder:"HOST:PORT" help:"The cluster address of every node, this one included; three or more."`
	Node              string   `placeholder:"NAME" help:"This node's name, which is the host's unless given."`
	ClusterListen     string   `default:":6222" help:"Where to take the other nodes' connections, which always use TLS."`
	ClusterSecretFile string   `placeholder:"FILE" help:"The secret that admits a node, the same on each."`
}

// Clustered reports whether the router is to be a node of a cluster.
func (c Cluster) Clustered() bool { return len(c.Nodes) > 0 }

var nodeName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$`)

func (c *Config) checkCluster() error {
	if c.Node == "" {
		c.Node, _ = os.Hostname() // without one, a node is refused below
	}
	if !c.Clustered() {
		if c.ClusterSecretFile != "" {
			return errors.New("--cluster-secret-file is given without --cluster; list every node's address in that")
		}
		return nil
	}
	var f faults
	f.refuse(len(slices.Compact(slices.Sorted(slices.Values(c.Nodes)))) < max(len(c.Nodes), broker.Replicas), "--cluster must list three or more different addresses, this node's too")
	for _, address := range c.Nodes {
		host, port, bad := net.SplitHostPort(address)
		f.refuse(bad != nil || host == "" || port == "", fmt.Sprintf("--cluster: %q is not a host and a port, such as node1.example:6222", address))
	}
	listen, bad := net.ResolveTCPAddr("tcp", c.ClusterListen)
	f.refuse(bad != nil || listen.Port == 0, "--cluster-listen must be an address with a port, such as :6222")
	f.refuse(!nodeName.MatchString(c.Node), "--node must be a name of letters, digits, dots, hyphens and underscores")
	f.refuse(c.PublicURL == "", "a cluster needs --public-url, the same on each node: it is in every notification")
	f.refuse(c.ClusterSecretFile == "", "a cluster needs --cluster-secret-file; make one with `openssl rand -hex 32`, and give each node the same")
	if _, bad := broker.ReadKey(c.ClusterSecretFile); bad != nil {
		f = append(f, fmt.Errorf("--cluster-secret-file: %w", bad))
	}
	return errors.Join(f...)
}

// card is what a node with this data folder says of itself, or why the folder does not fit the settings.
func (c *Config) card(dir *datadir.Dir) (card muster.Card, err error) {
	card = muster.Card{Name: c.Node, Standing: muster.Empty, Partitions: c.Partitions, URL: c.PublicURL}
	if dir == nil {
		return card, nil
	}
	joinedAs, err := dir.Node()
	switch {
	case err != nil:
		return card, err
	case !c.Clustered() && (joinedAs != "" || dir.Joining()):
		return card, fmt.Errorf("the data folder %s is a node's; start it with --cluster. To run alone, restore a backup", dir.Path())
	case joinedAs != "" && joinedAs != c.Node:
		return card, fmt.Errorf("the data folder %s is that of node %s; start it with --node %s", dir.Path(), joinedAs, joinedAs)
	case joinedAs != "":
		card.Standing, card.Keys = muster.Member, dir.Fingerprint()
	case !dir.Joining():
		card.Standing, card.Keys = muster.Seed, dir.Fingerprint()
	}
	return card, nil
}

// ProbeNodes returns how each address of --cluster answers, or why the data
// folder does not fit the settings. Dir is nil if there is no folder yet.
func ProbeNodes(ctx context.Context, c Config, dir *datadir.Dir) ([]muster.Answer, error) {
	if sound := c.checkCluster() == nil; !sound {
		return nil, nil // Rehearse tells what is wrong with the settings
	}
	card, err := c.card(dir)
	if err != nil || !c.Clustered() {
		return nil, err
	}
	secret, err := broker.ReadKey(c.ClusterSecretFile)
	if err != nil {
		return nil, err
	}
	if dir != nil {
		card.Name = "" // the node that has it may be this one
	}
	return muster.Probe(ctx, muster.Config{Card: card, Secret: secret, Addresses: c.Nodes})
}

// meetNodes runs before the broker starts. It returns nil for a router that runs alone.
func (w *wiring) meetNodes(ctx context.Context) (_ *broker.Cluster, err error) {
	c := w.config
	if w.card, err = c.card(w.dir); err != nil || !c.Clustered() {
		return nil, err
	}
	secret, badSecret := broker.ReadKey(c.ClusterSecretFile)
	listen, badListen := net.ResolveTCPAddr("tcp", c.ClusterListen)
	if err := cmp.Or(badSecret, badListen, os.MkdirAll(datadir.Store(w.dir.Path(), true), 0o700)); err != nil {
		return nil, err
	}
	w.muster, err = muster.Call(ctx, muster.Config{Card: w.card, Secret: secret, Listen: c.ClusterListen, Addresses: c.Nodes, Log: c.Log})
	if err != nil {
		return nil, err
	}
	return &broker.Cluster{Node: c.Node, Listen: listen, Addresses: c.Nodes, Own: w.muster.Own, TLS: w.muster.Routes()}, nil
}

// becomeMember runs once the broker has started, before anything uses the router's identity.
func (w *wiring) becomeMember(ctx context.Context) (err error) {
	switch {
	case w.muster == nil:
		return nil
	case w.card.Standing == muster.Seed:
		err = w.Broker.Seed(ctx, w.dir.Path())
	case w.card.Standing == muster.Empty && !w.muster.Founder:
		err = cluster.TakeIdentity(ctx, w.Broker, w.dir)
	}
	if err == nil {
		err = w.dir.Join(w.config.Node)
	}
	if err != nil {
		return err
	}
	return cmp.Or(w.muster.Joined(w.dir.Fingerprint()), cluster.LendIdentity(w.Broker, w.dir))
}

// declareNode runs once the state is open.
func (w *wiring) declareNode() {
	c := w.config
	w.Node = cluster.New(cluster.Config{
		Broker: w.Broker, State: w.state, Log: c.Log, Name: c.Node, Size: len(c.Nodes), Version: c.Version,
		Disk: func() (used, free int64) {
			notifications, audit := w.eventLog.Usage()
			return notifications.Stored + audit.Stored, w.eventLog.Room()
		},
	})
	w.Duties = api.Duties{Approval: w.Node.Duty("approval"), Jobs: w.Node.Duty("jobs"), Rules: w.Node.Duty("rules")}
}

// joinNodes runs once the state is loaded, and every call between nodes is offered.
func (w *wiring) joinNodes(ctx context.Context) error {
	leave, err := w.Node.Join(ctx)
	if w.onStop(leave); err != nil || !w.config.Clustered() {
		return err
	}
	for {
		if err := w.Login.Keyring.Share(ctx); problem.KindOf(err) != problem.Unavailable {
			return err
		}
		if err := await.Pause(ctx, time.Second); err != nil {
			return err
		}
	}
}

// takeDuties begins the background work that is this node's.
func (w *wiring) takeDuties(context.Context) error {
	life, stop := context.WithCancel(context.Background())
	wait, err := w.Node.Run(life)
	if err != nil {
		stop()
		return err
	}
	w.runPart(func(ctx context.Context) error {
		context.AfterFunc(ctx, stop)
		return wait()
	})
	return nil
}
