package client

import (
	"context"
	"io"
	"iter"
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
)

const operationsPath = "/v1/operations"

// Operations yields the caller's operations, or for an operator everyone's.
func (c *Client) Operations(ctx context.Context, q wire.OperationQuery) iter.Seq2[wire.Operation, error] {
	return list[wire.Operation](ctx, c, route("GET "+operationsPath).withQuery(q))
}

// Operation returns one operation.
func (c *Client) Operation(ctx context.Context, id string) (wire.Operation, error) {
	return call[wire.Operation](ctx, c, route("GET "+operationsPath+"/{id}", id))
}

// OperationLog yields an operation's log.
func (c *Client) OperationLog(ctx context.Context, id string) iter.Seq2[wire.LogEntry, error] {
	return list[wire.LogEntry](ctx, c, route("GET "+operationsPath+"/log/{id}", id))
}

// The waits between two looks at an operation. Each is a tenth longer than the
// last, so that the end is seen about a tenth of the operation's time late at most.
const firstLook, laterLooks = 10 * time.Millisecond, time.Second

// AwaitOperation returns an operation once it has ended, in whichever way.
// Watch, unless nil, is shown it at each look.
func (c *Client) AwaitOperation(ctx context.Context, id string, watch func(wire.Operation)) (wire.Operation, error) {
	for wait := firstLook; ; wait = min(wait+wait/10, laterLooks) {
		operation, err := c.Operation(ctx, id)
		if err == nil && watch != nil {
			watch(operation)
		}
		if operation.Status.Final() || err != nil && problem.KindOf(err) != problem.TooMany {
			return operation, err
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return operation, ctx.Err()
		}
	}
}

// CancelOperation ends an operation. One that runs stops soon after.
func (c *Client) CancelOperation(ctx context.Context, id string) (wire.Operation, error) {
	return call[wire.Operation](ctx, c, route("POST "+operationsPath+"/cancel/{id}", id))
}

// DeleteOperation removes an operation that is not running.
func (c *Client) DeleteOperation(ctx context.Context, id string) error {
	return c.do(ctx, route("DELETE "+operationsPath+"/{id}", id))
}

// DownloadResult writes the file that one of the caller's operations has made.
func (c *Client) DownloadResult(ctx context.Context, id string, to io.Writer) error {
	return c.copyTo(ctx, route("GET "+operationsPath+"/result/{id}", id), to)
}

// DeleteResult removes that file from the router.
func (c *Client) DeleteResult(ctx context.Context, id string) error {
	return c.do(ctx, route("DELETE "+operationsPath+"/result/{id}", id))
}

// Import uploads events that are past the limits of a publish. It returns once
// all are checked and kept; the operation then publishes them.
func (c *Client) Import(ctx context.Context, owner, channel string, body io.Reader, options PublishOptions, timing wire.Timing) (wire.Operation, error) {
	r := route("POST "+channelPath+"/import", owner, channel).withEvents(body, options).withQuery(timing)
	if !timing.StartAfter.IsZero() {
		r.query.Set("startAfter", timing.StartAfter.Format(time.RFC3339Nano))
	}
	return call[wire.Operation](ctx, c, r)
}

// ExportChannel submits the export of one of the caller's channels.
func (c *Client) ExportChannel(ctx context.Context, owner, channel string, export wire.ChannelExport) (wire.Operation, error) {
	return call[wire.Operation](ctx, c, route("POST "+channelPath+"/export", owner, channel).withJSON(export))
}

// ExportTrail submits the export of the caller's audit trail. See also [Client.ExportAudit].
func (c *Client) ExportTrail(ctx context.Context, export wire.TrailExport) (wire.Operation, error) {
	return call[wire.Operation](ctx, c, route("POST "+operationsPath+"/export-audit").withJSON(export))
}

// RedriveAll submits the redrive of many subscriptions' dead letters.
func (c *Client) RedriveAll(ctx context.Context, redrive wire.BulkRedrive) (wire.Operation, error) {
	return call[wire.Operation](ctx, c, route("POST "+operationsPath+"/redrive").withJSON(redrive))
}

// PurgeChannel submits the removal of the notifications of one of the caller's channels.
func (c *Client) PurgeChannel(ctx context.Context, owner, channel string, purge wire.Purge) (wire.Operation, error) {
	return call[wire.Operation](ctx, c, route("POST "+channelPath+"/purge", owner, channel).withJSON(purge))
}

// PurgeLog submits the removal of everyone's notifications from before a time (operator).
func (c *Client) PurgeLog(ctx context.Context, purge wire.Purge) (wire.Operation, error) {
	return call[wire.Operation](ctx, c, route("POST "+operationsPath+"/purge-log").withJSON(purge))
}

// Backup submits a backup, whose result is the archive (operator).
func (c *Client) Backup(ctx context.Context, timing wire.Timing) (wire.Operation, error) {
	return call[wire.Operation](ctx, c, route("POST "+operationsPath+"/backup").withJSON(timing))
}

// Confirm puts one of the caller's grants back in force after a restore.
func (c *Client) Confirm(ctx context.Context, id string) (wire.Subscription, error) {
	return call[wire.Subscription](ctx, c, route("POST /v1/subscriptions/{id}/confirm", id))
}

// ConfirmRestore puts back in force all that a restore has suspended of the caller's.
func (c *Client) ConfirmRestore(ctx context.Context, confirmation wire.Confirmation) (wire.Confirmed, error) {
	return call[wire.Confirmed](ctx, c, route("POST /v1/restore/confirm").withJSON(confirmation))
}
