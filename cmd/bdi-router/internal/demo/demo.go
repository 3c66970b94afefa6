// Package demo plays the router's main story on a real router, sink and source.
//
// It uses the router as any party would, through the client, and checks each
// step before it tells of it. All that it starts is on loopback, and is gone
// when it returns.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/netip"
	"os"
	"sync"
	"time"

	"github.com/bdi-router/bdi-router/api/client"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/epcis/notification"
	"github.com/bdi-router/bdi-router/router"
)

// stepLimit is far more than a step takes, and ends one that would wait for ever.
const stepLimit = 30 * time.Second

type party struct {
	*client.Client
	id, token string
}

// demo is the stage, and what the story has come to.
type demo struct {
	out    io.Writer
	folder string
	router *router.Router
	sink   *sink
	source *archive
	port   *port // nil unless it is kept

	terminal, forwarder party

	subscription wire.Subscription
	told         notification.Notification // of the unloading
	sourceToken  wire.SourceToken          // for its link
}

// Run plays the story to out. With keep, it then runs a made-up port until ctx ends.
func Run(ctx context.Context, out io.Writer, keep bool) (err error) {
	d := &demo{out: out}
	if d.folder, err = os.MkdirTemp("", "bdi-demo-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(d.folder)) }()
	config := d.config()
	if keep {
		d.port = newPort()
		defer d.port.close()
		d.port.configure(&config)
	}
	if d.router, err = router.Start(ctx, config, io.Discard); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.router.Stop()) }()
	d.sink = startSink()
	defer d.sink.Close()
	if d.terminal, err = d.join("EU.EORI.NL000000001", false); err != nil {
		return err
	}
	defer d.terminal.Close()
	if d.forwarder, err = d.join("EU.EORI.NL000000002", false); err != nil {
		return err
	}
	defer d.forwarder.Close()
	if d.source, err = startArchive(d.terminal); err != nil {
		return err
	}
	defer d.source.Close()
	if err := d.play(ctx); err != nil || !keep {
		return err
	}
	return d.stay(ctx)
}

func (d *demo) config() router.Config {
	c := router.Defaults()
	c.Data, c.Listen, c.NATSListen = d.folder, "127.0.0.1:0", "127.0.0.1:0"
	c.AllowSinks = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}
	c.Log = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	return c
}

func (d *demo) join(id string, operator bool) (party, error) {
	token, err := d.router.Issuer.Token(id, 24*time.Hour, operator)
	if err != nil {
		return party{}, err
	}
	c, err := client.New(d.router.URL, client.Token(token))
	return party{c, id, token}, err
}

func (d *demo) play(ctx context.Context) error {
	fmt.Fprintf(d.out, "A router is running at %s.\n", d.router.URL)
	fmt.Fprintf(d.out, "The terminal, %s, keeps its events at %s.\n", d.terminal.id, d.source.URL)
	fmt.Fprintf(d.out, "The forwarder, %s, has a webhook at %s.\n", d.forwarder.id, d.sink.URL)
	for i, step := range story {
		fmt.Fprintf(d.out, "\n%d. %s\n", i+1, step.title)
		ctx, cancel := context.WithTimeout(ctx, stepLimit)
		err := step.play(d, ctx)
		cancel()
		if err != nil {
			return fmt.Errorf("step %d of the demo: %w", i+1, err)
		}
	}
	fmt.Fprintln(d.out, "\nEvery step was checked, and held.")
	return nil
}

// say tells of something within a step.
func (d *demo) say(format string, args ...any) { fmt.Fprintf(d.out, "   "+format+"\n", args...) }

const invitation = `
The router stays up until you press Ctrl-C, and its data is then removed. In another shell:

export BDI_ROUTER_URL=%s
export TERMINAL_TOKEN=%s
export FORWARDER_TOKEN=%s
export BDI_ROUTER_TOKEN=$TERMINAL_TOKEN

bdi-router channel list
bdi-router tail container --no-follow
BDI_ROUTER_TOKEN=$FORWARDER_TOKEN bdi-router subscription request %s/container
bdi-router subscription list --status pending
`

func (d *demo) stay(ctx context.Context) error {
	if err := d.port.open(ctx, d); err != nil {
		return fmt.Errorf("open the port: %w", err)
	}
	fmt.Fprintf(d.out, invitation, d.router.URL, d.terminal.token, d.forwarder.token, d.terminal.id)
	if err := d.port.invite(ctx, d.out, d.folder); err != nil {
		return err
	}
	var flowing sync.WaitGroup
	defer flowing.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	flowing.Go(func() { d.port.flow(ctx) })
	select {
	case <-ctx.Done():
		return nil
	case err := <-d.router.Failed():
		return err
	}
}
