package client

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/bdi-router/bdi-router/api/wire"
)

// PublishOptions say more about a body. All are optional.
type PublishOptions struct {
	// ContentType is needed only for a payload that is neither JSON nor XML.
	ContentType string

	// IdempotencyKey tells a repeat in place of the events themselves.
	IdempotencyKey string

	// Label and Link are for the events that have none of their own.
	Label, Link string

	// Size is the length of a body such as a file. With it, one that is too
	// large is refused before it is sent, and a small one takes a round trip less.
	Size int64
}

func (r *request) withEvents(body io.Reader, options PublishOptions) *request {
	r.body, r.size = body, options.Size
	if options.Link != "" {
		r.withHeader("Link", "<"+strings.ReplaceAll(options.Link, ">", "%3E")+`>; rel="source"`)
	}
	return r.withHeader("Content-Type", options.ContentType).withHeader("Idempotency-Key", options.IdempotencyKey).withHeader("Label", options.Label)
}

// Publish streams an event or a document to a channel, and returns once all of
// it is on disk; after a refusal, none of it is. It does not close the body.
func (c *Client) Publish(ctx context.Context, owner, channel string, body io.Reader, options PublishOptions) (wire.Published, error) {
	return call[wire.Published](ctx, c, route("POST "+channelPath+"/events", owner, channel).withEvents(body, options))
}

// ErrorBehaviour says what a capture does about a bad event.
type ErrorBehaviour string

// The behaviours of the EPCIS capture interface.
const (
	Rollback ErrorBehaviour = "rollback" // store nothing
	Proceed  ErrorBehaviour = "proceed"  // store the other events
)

// Capture publishes through the EPCIS capture interface. The job is finished
// when it is returned; its Success and Errors tell the outcome.
func (c *Client) Capture(ctx context.Context, owner, channel string, body io.Reader, onError ErrorBehaviour, options PublishOptions) (wire.CaptureJob, error) {
	r := route("POST "+channelPath+"/capture", owner, channel).withEvents(body, options)
	return call[wire.CaptureJob](ctx, c, r.withHeader("GS1-Capture-Error-Behaviour", string(onError)))
}

// CaptureJob returns the outcome of an earlier capture.
func (c *Client) CaptureJob(ctx context.Context, owner, channel, id string) (wire.CaptureJob, error) {
	return call[wire.CaptureJob](ctx, c, route("GET "+channelPath+"/capture/{id}", owner, channel, id))
}

// Limits are the most that one publish or capture may hold.
type Limits struct{ Events, Bytes int }

// PublishLimits returns the limits, or why the caller may not publish on the channel.
func (c *Client) PublishLimits(ctx context.Context, owner, channel string) (limits Limits, err error) {
	err = c.exchange(ctx, route("OPTIONS "+channelPath+"/events", owner, channel), func(answer *http.Response) error {
		events, eventsErr := strconv.Atoi(answer.Header.Get("GS1-EPCIS-Capture-Limit"))
		size, sizeErr := strconv.Atoi(answer.Header.Get("GS1-EPCIS-Capture-File-Size-Limit"))
		limits = Limits{events, size}
		return errors.Join(eventsErr, sizeErr)
	})
	return limits, err
}
