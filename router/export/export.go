// Package export holds the use cases that write a whole stretch of the log as
// one file: a channel, a closed channel's signed log, and an audit trail. They
// stream, in bounded memory, and show only what the caller's view shows.
package export

import (
	"context"
	"io"
	"time"

	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/router/eventlog"
	"github.com/bdi-router/bdi-router/router/registry"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// Exporter carries the use cases out.
type Exporter struct {
	Registry  *registry.Registry
	Log       *eventlog.Log
	Issuer    *authz.Issuer
	Now       func() time.Time
	Retention time.Duration
}

// File writes an export, once the caller has been found to be allowed it.
type File func(io.Writer) error

// each calls write for every view that an access gives of a query's entries.
func (x *Exporter) each(ctx context.Context, access *subscriptions.Access, q eventlog.Query, write writeView) (gap bool, err error) {
	var failure error
	reach, err := x.Log.Partitions[access.Partition].Read(ctx, q, func(e *subscriptions.Entry) bool {
		if view := access.View(e); view != nil {
			failure = write(e, view)
		}
		return failure == nil
	})
	if failure != nil {
		return false, failure
	}
	return reach.Gap, err
}
