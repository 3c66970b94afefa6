package client

import (
	"context"
	"errors"
	"iter"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/epcis/notification"
)

// ErrGap says that retention removed notifications before they were read. It
// is the one error after which an iterator goes on, if its loop does.
var ErrGap = errors.New("retention removed notifications before they were read")

// Page is one page of notifications.
type Page = wire.Notifications[notification.Notification]

// Feed names the notifications to read.
type Feed struct {
	path string
	ids  []string
}

// OfSubscription is what a subscription's grant and filters give its consumer,
// whatever its sink. It is empty while the request is pending.
func OfSubscription(id string) Feed { return Feed{subscriptionPath, []string{id}} }

// OfChannel is one of the caller's own channels, such as _inbox, with its daughters.
func OfChannel(owner, name string) Feed { return Feed{channelPath, []string{owner, name}} }

// Read returns one page.
func (c *Client) Read(ctx context.Context, feed Feed, reading wire.Reading) (Page, error) {
	return call[Page](ctx, c, route("GET "+feed.path+"/notifications", feed.ids...).withQuery(reading))
}

// TryFilters returns a page of a subscription's history through other filters than its own.
func (c *Client) TryFilters(ctx context.Context, id string, trial wire.Trial) (Page, error) {
	return call[Page](ctx, c, route("POST "+subscriptionPath+"/try-filters", id).withJSON(trial))
}

// History yields notifications until it finds no more. See [ErrGap].
func (c *Client) History(ctx context.Context, feed Feed, reading wire.Reading) iter.Seq2[notification.Notification, error] {
	return notifications(c.HistoryPages(ctx, feed, reading))
}

// HistoryPages is History by the page. The last page is empty.
func (c *Client) HistoryPages(ctx context.Context, feed Feed, reading wire.Reading) iter.Seq2[Page, error] {
	return pagesFrom(reading, func(reading wire.Reading) (Page, error) { return c.Read(ctx, feed, reading) })
}

func pagesFrom(first wire.Reading, read func(wire.Reading) (Page, error)) iter.Seq2[Page, error] {
	return func(yield func(Page, error) bool) {
		for reading := first; ; {
			page, err := read(reading)
			if !yield(page, err) || isEmpty(page) {
				return
			}
			reading.After = page.Next
		}
	}
}

func isEmpty(page Page) bool { return len(page.Items) == 0 && !page.Gap }

func notifications(pages iter.Seq2[Page, error]) iter.Seq2[notification.Notification, error] {
	return func(yield func(notification.Notification, error) bool) {
		for page, err := range pages {
			if err != nil {
				yield(notification.Notification{}, err)
				return
			}
			if page.Gap && !yield(notification.Notification{}, ErrGap) {
				return
			}
			for _, n := range page.Items {
				if !yield(n, nil) {
					return
				}
			}
		}
	}
}
