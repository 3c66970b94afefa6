package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/bdi-router/bdi-router/cmd/bdi-router/internal/demo"
)

type demoCommand struct {
	Keep bool `help:"Leave the router running afterwards with a made-up port on it, to try the console and the other commands on."`
}

func (c *demoCommand) Run(ctx context.Context) error {
	ctx, stop := untilSignal(ctx)
	defer stop()
	// A reader that leaves early, such as head, must not stop the cleaning up.
	signal.Ignore(syscall.SIGPIPE)
	return demo.Run(ctx, os.Stdout, c.Keep)
}
