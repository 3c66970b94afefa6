package main

import (
	"cmp"
	"context"
	"errors"

	"github.com/bdi-router/bdi-router/api/wire"
)

type channelInvite struct {
	onChannel
	Party   string `arg:"" help:"Whom to invite."`
	Role    string `placeholder:"ROLE" help:"Such as carrier; stated in the grant."`
	Publish bool   `help:"The party may also publish on the channel."`
	Purpose string `placeholder:"TEXT" help:"Why, for the party."`
	termFlags
}

func (c *channelInvite) Run(ctx context.Context, r *remote) error {
	terms, termsErr := c.terms()
	n, err := r.withOwner(ctx, c.Channel)
	if err := cmp.Or(termsErr, err); err != nil {
		return err
	}
	return r.printSubscription(r.Invite(ctx, n.owner, n.name, wire.Invitation{Party: c.Party, Role: c.Role, Publish: c.Publish, Purpose: c.Purpose, Terms: terms}))
}

type subscriptionAccept struct {
	onSubscription
	Start string `placeholder:"WHEN" help:"now, a time or a cursor; the earliest that the invitation allows unless given."`
	wishes
}

func (c *subscriptionAccept) Run(ctx context.Context, r *remote) error {
	sink, sinkErr := c.sink(wire.Sink{Type: wire.Pull})
	filters, filtersErr := c.filters()
	if err := cmp.Or(sinkErr, filtersErr); err != nil {
		return err
	}
	return r.printSubscription(r.Accept(ctx, c.ID, wire.Acceptance{Sink: sink, Filters: filters, Ordering: c.Ordering, Start: c.Start}))
}

type channelPublishers struct {
	onChannel
	Add     string `xor:"change" placeholder:"PARTY" help:"Let this party publish."`
	Expires moment `placeholder:"TIME" help:"When its right ends."`
	Remove  string `xor:"change" placeholder:"PARTY" help:"End this party's right."`
}

// Validate is called by kong.
func (c *channelPublishers) Validate() error {
	if c.Add == "" && !c.Expires.IsZero() {
		return errors.New("--expires is about the party that is added; give it with --add")
	}
	return nil
}

func (c *channelPublishers) Run(ctx context.Context, r *remote) error {
	n, err := r.withOwner(ctx, c.Channel)
	switch {
	case err != nil:
	case c.Add != "":
		_, err = r.AddPublisher(ctx, n.owner, n.name, wire.Publisher{Party: c.Add, ExpiresAt: c.Expires.Time})
	case c.Remove != "":
		err = r.RemovePublisher(ctx, n.owner, n.name, c.Remove)
	}
	if err != nil {
		return err
	}
	return printList(r, r.Publishers(ctx, n.owner, n.name, largePages), "PARTY EXPIRES INVITATION", func(p wire.Publisher) []string {
		return []string{p.Party, timeText(p.ExpiresAt), p.Subscription}
	})
}

type channelReplace struct {
	onChannel
	Party     string `arg:"" help:"Who goes."`
	Successor string `arg:"" optional:"" help:"Who is invited on the same terms."`
	Reason    string `placeholder:"TEXT" help:"Why, for the party that goes."`
	History   *bool  `negatable:"" help:"The successor may read the past; as its predecessor unless given."`
}

func (c *channelReplace) Run(ctx context.Context, r *remote) error {
	n, err := r.withOwner(ctx, c.Channel)
	if err != nil {
		return err
	}
	replaced, err := r.Replace(ctx, n.owner, n.name, wire.Replacement{Party: c.Party, Successor: c.Successor, Reason: c.Reason, History: c.History})
	if err != nil {
		return err
	}
	rows := [][]string{{"ID", "STATUS", "CHANNEL", "CONSUMER", "ROLE"}}
	for _, s := range append(replaced.Revoked, replaced.Invited...) {
		rows = append(rows, []string{s.ID, string(s.Status), s.Channel, s.Consumer, s.Role})
	}
	return r.print(replaced, rows)
}

type channelClose struct {
	onChannel
	Grace *wire.Duration `placeholder:"DURATION" help:"How long subscriptions go on, so that they can catch up: 24h unless given."`
}

func (c *channelClose) Run(ctx context.Context, r *remote) error {
	n, err := r.withOwner(ctx, c.Channel)
	if err != nil {
		return err
	}
	return r.printChannel(r.CloseChannel(ctx, n.owner, n.name, wire.Closing{Grace: c.Grace}))
}
