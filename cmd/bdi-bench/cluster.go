package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"
)

const (
	clusterMethod = `the load of fanout on one node, and then on a cluster of three on this same machine. ` +
		`The publishers' connections are spread evenly over the nodes, as a load balancer would spread them.`

	clusterSize = 3
)

func cluster(ctx context.Context, r *run) error {
	loadOf := func(f feed) load { return f.load(publishers, r.scaled(300_000/fanOut)) }
	alone, err := r.webhookRate(ctx, fanOut, asItIs, loadOf)
	if err != nil {
		return err
	}
	three := *r
	three.nodes = clusterSize
	together, err := three.webhookRate(ctx, fanOut, asItIs, loadOf)
	if err != nil {
		return fmt.Errorf("the cluster: %w", err)
	}
	r.record("one node", alone.delivery, deliveriesPerSecond, nil)
	r.record("three nodes", together.delivery, deliveriesPerSecond, nil)
	r.record("share of one node's rate", 100*together.delivery/alone.delivery, percent, atLeast(33.4))
	return nil
}

// startNodes starts a cluster, whose first node has the rig's folder.
func (g *rig) startNodes(ctx context.Context) error {
	others, err := os.MkdirTemp(g.Dir, "nodes-")
	if err != nil {
		return err
	}
	g.closers = append(g.closers, func() error { return os.RemoveAll(others) })
	secret := filepath.Join(others, "secret")
	addresses, err := freeAddresses(ctx, g.nodes)
	if err := errors.Join(err, os.WriteFile(secret, []byte(rand.Text()+rand.Text()), 0o600)); err != nil {
		return err
	}
	starting, ctx := errgroup.WithContext(ctx)
	nodes := make([]*process, g.nodes)
	for i := range nodes {
		name, dir := fmt.Sprint("node", i), g.dir
		if i > 0 {
			dir = filepath.Join(others, name)
		}
		starting.Go(func() (err error) {
			nodes[i], err = startProcess(ctx, g.Router, g.serveArgs(dir,
				"--node", name, "--cluster", strings.Join(addresses, ","), "--cluster-listen", addresses[i],
				"--cluster-secret-file", secret, "--public-url", "http://127.0.0.1")...)
			return err
		})
	}
	err = starting.Wait()
	var listens []string
	for _, node := range nodes {
		if node != nil {
			g.others, listens = append(g.others, node), append(listens, node.Listen)
		}
	}
	if err == nil {
		g.server, g.others = nodes[0], nodes[1:]
		g.connect(strings.Join(listens, ","))
	}
	return err
}

func freeAddresses(ctx context.Context, n int) (addresses []string, err error) {
	for range n {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses, nil
}
