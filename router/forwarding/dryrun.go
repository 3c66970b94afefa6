package forwarding

import (
	"bytes"
	"cmp"
	"context"
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/epcis/notification"
	"github.com/bdi-router/bdi-router/router/eventlog"
	"github.com/bdi-router/bdi-router/router/publish"
	"github.com/bdi-router/bdi-router/subscriptions"
	"github.com/bdi-router/bdi-router/subscriptions/filter"
)

// recently is how far back a dry run goes unless it is told.
const recently = time.Hour

// DryRun tells where a rule would send an event, or a source's notifications.
// It stores and sends nothing.
func (s *Service) DryRun(ctx context.Context, caller authz.Caller, name string, in wire.DryRun) (list wire.List[wire.Routed], err error) {
	r, err := s.find(caller, name)
	if err == nil && in.Routes != nil {
		trial := r.Spec
		trial.Routes = in.Routes
		r, err = s.plan(ctx, caller.Party, trial)
	}
	if err != nil {
		return list, err
	}
	from := find(r.Sources, func(from source) bool { return in.Source == "" || in.Source == from.name() })
	if from == nil {
		return list, problem.In("source", "rule %s has no channel or subscription %.200q among its sources", name, in.Source)
	}
	routes, err := filter.CompileRoutes("routes", r.Routes, notification.NewShape(notification.Full))
	if err != nil {
		return list, err
	}
	add := func(n *notification.Notification) bool {
		list.Items = append(list.Items, r.route(routes, n))
		return len(list.Items) < wire.PageSize(in.Limit)
	}
	if in.Event != nil {
		err = s.rehearse(ctx, caller, *from, in.Event, add)
	} else {
		list.Next, err = s.history(ctx, caller.Party, *from, in.After, add)
	}
	return list, err
}

func (r *rule) route(routes *filter.Routes, n *notification.Notification) wire.Routed {
	routed := wire.Routed{Notification: n.ID, Label: n.Label, Subject: n.Subject}
	for i := range r.Routes {
		if routes.Fires(i, n) {
			routed.Routes = append(routed.Routes, i)
		}
	}
	for _, to := range r.Destinations {
		if routes.Lead(n, to.ID) {
			routed.Destinations = append(routed.Destinations, to.Name)
		}
	}
	return routed
}

// rehearse visits the notifications that a body would make on a source.
func (s *Service) rehearse(ctx context.Context, caller authz.Caller, from source, body []byte, visit func(*notification.Notification) bool) error {
	if from.Subscription != "" {
		return problem.In("event", "only the owner's channel can say what it makes of an event; leave it out to try the subscription's notifications")
	}
	pub, err := s.config.Publisher.Read(caller.Party, from.Channel, publish.Payload{Body: bytes.NewReader(body), Header: func(string) string { return "" }})
	if err != nil {
		return err
	}
	entries, err := s.config.Publisher.DryPublish(ctx, caller, pub)
	for _, e := range entries {
		if !visit(s.registry.Preview(e).Notification()) {
			break
		}
	}
	return err
}

// history visits what a source shows, and returns the cursor at which to go on if there is more.
func (s *Service) history(ctx context.Context, party string, from source, after string, visit func(*notification.Notification) bool) (next string, err error) {
	access := s.registry.Access(from.Subscription)
	if from.Subscription == "" {
		if access, err = s.registry.Site.Access(s.reader(party, from), nil, nil); err != nil {
			return "", err
		}
	}
	if access == nil || !access.InForce(s.now()) {
		return "", problem.Forbidden.New("%s: %s", from.name(), s.stopped(party, from))
	}
	partition := s.config.EventLog.Partitions[from.Partition]
	position, err := partition.Locate(ctx, "after", cmp.Or(after, s.now().Add(-recently).Format(time.RFC3339)))
	if err := cmp.Or(err, s.registry.Current()); err != nil {
		return "", err
	}
	access = access.Uncounted()
	_, err = partition.Read(ctx, eventlog.For(access, position, eventlog.ToLatest), func(e *subscriptions.Entry) bool {
		if view := access.View(e); view != nil && !e.Broadcast && !visit(view.Notification()) {
			next = e.Cursor
		}
		return next == ""
	})
	return next, err
}
