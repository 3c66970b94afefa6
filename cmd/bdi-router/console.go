package main

import (
	"context"
	"time"

	"github.com/bdi-router/bdi-router/api/wire"
)

type consoleCommand struct {
	operatorFolder
	onParty
	Operator bool          `help:"Sign in with an operator's rights."`
	ValidFor time.Duration `default:"15m" help:"How long the link can be used, at most 24h."`
}

func (c *consoleCommand) Run(ctx context.Context, r *remote) error {
	link, err := r.ConsoleLink(ctx, wire.NewConsoleLink{Party: c.Party, Operator: c.Operator, ValidFor: wire.Duration(c.ValidFor)})
	if err != nil {
		return err
	}
	return r.print(link, [][]string{{link.URL}})
}
