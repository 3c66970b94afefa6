package main

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/bdi-router/bdi-router/api/client"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/cmd/bdi-router/internal/terminal"
	"github.com/bdi-router/bdi-router/epcis/notification"
)

const subscriptionPrefix = "sub_"

type tailCommand struct {
	Source     channelName `arg:"" help:"A subscription's id, a channel of your own such as _inbox, or another party's OWNER/NAME."`
	After      string      `placeholder:"WHEN" help:"now, earliest, a time of publishing or a cursor. The start of the subscription or channel unless given."`
	Identifier string      `placeholder:"ID" help:"Only notifications that name this container or other object."`
	NoFollow   bool        `help:"Stop at the end, and do not wait for more."`
	Count      uint        `short:"n" placeholder:"N" help:"Stop after this many."`
	Purpose    string      `placeholder:"TEXT" help:"Why you ask, for the owner, if a request has to be made."`
	connection
}

func (c *tailCommand) Help() string {
	return "For another party's channel, tail uses your pull subscription to it. If you have none, it requests one and waits for the owner."
}

func (c *tailCommand) Run(ctx context.Context, r *remote) error {
	ctx, stop := untilSignal(ctx)
	defer stop()
	feed, err := c.feed(ctx, r)
	if err == nil {
		err = c.read(ctx, r, feed)
	}
	if ctx.Err() == nil {
		return err
	}
	return nil
}

func (c *tailCommand) read(ctx context.Context, r *remote, feed client.Feed) error {
	read := r.TailPages
	if c.NoFollow {
		read = r.HistoryPages
	}
	left := cmp.Or(c.Count, math.MaxUint)
	reading := wire.Reading{After: c.After, Identifier: c.Identifier, Limit: int(min(left, uint(largePages.Limit)))}
	for page, err := range read(ctx, feed, reading) {
		if err != nil {
			return err
		}
		if page.Gap {
			say("There is a gap here: %v.", client.ErrGap)
		}
		wanted := page.Items[:min(left, uint(len(page.Items)))]
		left -= uint(len(wanted))
		if err := r.printNotifications(wanted); err != nil || left == 0 {
			return err
		}
	}
	return nil
}

// printNotifications makes one write of them all, which costs far less than one for each.
func (r *remote) printNotifications(page []notification.Notification) error {
	var lines bytes.Buffer
	for i := range page {
		if !r.json {
			lines.WriteString(terminal.Line("  ", notificationRow(&page[i])...))
		} else if err := terminal.JSON(&lines, &page[i]); err != nil {
			return err
		}
	}
	_, err := lines.WriteTo(os.Stdout)
	return err
}

// feed finds what the argument names.
func (c *tailCommand) feed(ctx context.Context, r *remote) (client.Feed, error) {
	if c.Source.owner == "" && strings.HasPrefix(c.Source.name, subscriptionPrefix) {
		s, err := r.Subscription(ctx, c.Source.name)
		return c.through(s), err
	}
	me, err := r.WhoAmI(ctx)
	if err != nil || c.Source.owner == "" || c.Source.owner == me.Party {
		return client.OfChannel(me.Party, c.Source.name), err
	}
	s, err := c.pullSubscription(ctx, r)
	return c.through(s), err
}

// through returns a subscription's feed, and tells why it may be silent.
func (c *tailCommand) through(s wire.Subscription) client.Feed {
	switch s.Status {
	case wire.Pending:
		say("Subscription %s waits for the approval of %s, who can run: bdi-router subscription approve %[1]s", s.ID, s.Owner)
	case wire.Paused, wire.Suspended:
		say("Subscription %s is %s: %s", s.ID, s.Status, s.Reason)
	}
	return client.OfSubscription(s.ID)
}

// usable are the statuses in which a subscription gives notifications now or later, best first.
var usable = []wire.Status{wire.Active, wire.Paused, wire.Suspended, wire.Pending}

// pullSubscription returns the caller's best one to the channel, or else a new request.
func (c *tailCommand) pullSubscription(ctx context.Context, r *remote) (wire.Subscription, error) {
	known, err := client.Collect(r.subscriptionsAt(ctx, c.Source.owner, wire.SubscriptionQuery{Role: "consumer", Channel: c.Source.name, Paging: largePages}))
	if err != nil {
		return wire.Subscription{}, err
	}
	known = slices.DeleteFunc(known, func(s wire.Subscription) bool {
		return s.Channel != c.Source.name || s.Sink.Type != wire.Pull || !slices.Contains(usable, s.Status)
	})
	if len(known) == 0 {
		// The request carries the start, so that "now" is the very moment of approval.
		start := c.After
		c.After = ""
		return r.Subscribe(ctx, wire.NewSubscription{Owner: c.Source.owner, Channel: c.Source.name, Sink: wire.Sink{Type: wire.Pull}, Start: start, Purpose: c.Purpose})
	}
	best := slices.MinFunc(known, func(a, b wire.Subscription) int {
		return cmp.Or(slices.Index(usable, a.Status)-slices.Index(usable, b.Status), len(a.Filters)-len(b.Filters), a.CreatedAt.Compare(b.CreatedAt))
	})
	if len(best.Filters) > 0 {
		say("Reading through subscription %s, which has filters: %s", best.ID, jsonText(best.Filters))
	}
	return best, nil
}
