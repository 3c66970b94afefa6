// Package bulk holds the operations on many notifications at once: import,
// export, redrive and purge.
//
// Each is checked when it is submitted and again as it runs, so it does nothing
// that its party may no longer do. Each resumes after a crash, and its progress
// counts only what is its party's own.
package bulk

import (
	"context"
	"strings"
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/channels"
	"github.com/bdi-router/bdi-router/router/approval"
	"github.com/bdi-router/bdi-router/router/audit"
	"github.com/bdi-router/bdi-router/router/await"
	"github.com/bdi-router/bdi-router/router/eventlog"
	"github.com/bdi-router/bdi-router/router/export"
	"github.com/bdi-router/bdi-router/router/operations"
	"github.com/bdi-router/bdi-router/router/publish"
	"github.com/bdi-router/bdi-router/router/registry"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// Config sets up the service.
type Config struct {
	Operations *operations.Service
	Registry   *registry.Registry
	Log        *eventlog.Log
	Publisher  *publish.Publisher
	Exporter   *export.Exporter
	Approval   *approval.Service
	Trail      *audit.Trail
	Now        func() time.Time

	// Redrive is the use case that sends one subscription's dead letters again.
	Redrive func(context.Context, authz.Caller, string, wire.Redrive) (wire.Redriven, error)

	Import publish.ImportLimits

	// ImportRate is in events a second. It is apart from the party's own rate,
	// so that an import never has its party's calls refused.
	ImportRate int
}

// Service submits the operations.
type Service struct {
	config Config

	imports      operations.Kind[none, importPlace]
	exports      operations.Kind[wire.Stretch, none]
	trailExports operations.Kind[wire.TrailExport, none]
	redrives     operations.Kind[wire.BulkRedrive, redrivePlace]
	purges       operations.Kind[wire.Purge, purgePlace]
	cuts         operations.Kind[wire.Purge, none]
}

type none struct{}

// New registers the kinds. Call it before the state is loaded.
func New(config Config) *Service {
	s, ops := &Service{config: config}, config.Operations
	s.imports = operations.Register(ops, operations.Traits{Name: "import", Unit: "events", Resumes: true}, s.runImport)
	s.exports = operations.Register(ops, operations.Traits{Name: "export", Unit: "bytes", Resumes: true}, s.runExport)
	s.trailExports = operations.Register(ops, operations.Traits{Name: "export-audit", Unit: "bytes", Resumes: true}, s.runTrailExport)
	s.redrives = operations.Register(ops, operations.Traits{Name: "redrive", Unit: "subscriptions", Resumes: true}, s.runRedrive)
	s.purges = operations.Register(ops, operations.Traits{Name: "purge", Unit: "notifications", Resumes: true, Finishes: true}, s.runPurge)
	s.cuts = operations.Register(ops, operations.Traits{Name: "purge-log", Unit: "notifications", Resumes: true, Routers: true}, s.runCut)

	config.Registry.Channels.Observe(func(_ string, before, after *channels.Channel) {
		if after == nil {
			ops.Deleted(before.ID)
		}
	})
	config.Registry.Subscriptions.Observe(func(id string, _, after *subscriptions.Subscription) {
		if after == nil || after.Cancelled {
			ops.Deleted(id)
		}
	})
	return s
}

// The types of object.
const (
	channelObject      = "channel"
	subscriptionObject = "subscription"
)

func objectOf(channel *channels.Channel) operations.Object {
	return operations.Object{Type: channelObject, ID: channel.Owner + "/" + channel.Name, Ref: channel.ID}
}

func channelOf(object operations.Object) (owner, name string) {
	owner, name, _ = strings.Cut(object.ID, "/")
	return owner, name
}

// Exists returns the test of whether an operation's channel or subscription is still there.
func Exists(r *registry.Registry) func(operations.Object) bool {
	return func(object operations.Object) bool {
		if object.Type == subscriptionObject {
			sub := r.Subscriptions.Get(object.Ref)
			return sub != nil && !sub.Cancelled
		}
		channel := r.Tree.Resolve(channelOf(object))
		return channel.Channel != nil && channel.ID == object.Ref
	}
}

// mayWork refuses an operation whose party has been suspended since it was submitted.
func (s *Service) mayWork(ctx context.Context, caller authz.Caller) error {
	if s.config.Registry.Suspended(caller.Party) {
		return problem.Forbidden.New("the operator has suspended party %s", caller.Party)
	}
	return ctx.Err()
}

// patiently repeats work for as long as the router is unavailable. Work must heed ctx.
func patiently(ctx context.Context, work func() error) error {
	for {
		if err := work(); problem.KindOf(err) != problem.Unavailable {
			return err
		}
		_ = await.Pause(ctx, time.Second) // the work looks at ctx
	}
}
