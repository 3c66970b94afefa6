package main

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize/english"

	"github.com/bdi-router/bdi-router/api/wire"
)

type subscriptionRotateSecret struct {
	onSubscription
	Overlap *wire.Duration `placeholder:"DURATION" help:"How long the old secret also signs: 24h unless given."`
}

func (c *subscriptionRotateSecret) Run(ctx context.Context, r *remote) error {
	return r.printSubscription(r.RotateSecret(ctx, c.ID, wire.Rotation{Overlap: c.Overlap}))
}

type subscriptionDeadLetters struct{ onSubscription }

func (c *subscriptionDeadLetters) Run(ctx context.Context, r *remote) error {
	return printList(r, r.DeadLetters(ctx, c.ID, largePages), "NOTIFICATION AT ATTEMPTS CAUSE", func(d wire.DeadLetter) []string {
		return []string{d.ID, timeText(d.At), count(d.Attempts), d.Cause}
	})
}

type subscriptionRedrive struct {
	onSubscription
	Notification []string `sep:"none" placeholder:"ID" help:"Only this dead letter; repeat it for more. All of them unless given."`
}

func (c *subscriptionRedrive) Run(ctx context.Context, r *remote) error {
	return r.printRedriven(r.Redrive(ctx, c.ID, wire.Redrive{IDs: c.Notification}))
}

func (r *remote) printRedriven(answer wire.Redriven, err error) error {
	if err != nil {
		return err
	}
	return r.print(answer, [][]string{{fmt.Sprintf("Sending %s again.", english.Plural(answer.Redriven, "dead letter", ""))}})
}

type subscriptionReplay struct {
	onSubscription
	From string `required:"" placeholder:"WHEN" help:"earliest, a time of publishing, or the cursor after which to begin."`
}

func (c *subscriptionReplay) Run(ctx context.Context, r *remote) error {
	if err := r.Replay(ctx, c.ID, c.From); err != nil {
		return err
	}
	return r.printDone("Replaying %s from %s.", c.ID, c.From)
}
