package console

import (
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/epcis/notification"
	"github.com/bdi-router/bdi-router/subscriptions"
)

var subscriberPages = []page{
	{path: "/requests", template: "requests", section: "requests", live: true, load: func(v *visit) (any, error) {
		return call[subscriptionList](v, "subscriptions.list", v.paged(args{"role": "owner", "status": string(wire.Pending)}), nil)
	}},
	{path: "/requests/{id}", template: "terms", section: "requests", load: deciding(onSubscription.pending), actions: actions{
		"preview": stay,
		"approve": grant("subscriptions.approve", "The request is approved."),
		"deny": func(v *visit) error {
			_, err := call[any](v, "subscriptions.deny", byID(v), reason(v))
			return v.leave(err, "requests", flash{Text: "The request is denied."})
		},
	}},
	{path: "/subscribers", template: "subscribers", section: "subscribers", live: true, load: subscriptionsAs("owner")},
	{path: "/subscribers/{id}", template: "subscriber", section: "subscribers", live: true, load: subscriber, actions: actions{
		"pause":  act("subscriptions.pause", byID, nil, "Notifications are held back until you resume."),
		"resume": act("subscriptions.resume", byID, nil, "Notifications flow again."),
		"revoke": act("subscriptions.revoke", byID, reason, "The grant is revoked."),
		"add":    addContainers,
		"remove": act("subscriptions.changeIdentifiers", byID, func(v *visit) any {
			return wire.IdentifierChange{Remove: v.form.values["remove"]}
		}, "The container is removed."),
	}},
	{path: "/subscribers/{id}/terms", template: "terms", section: "subscribers", load: deciding(onSubscription.Running), actions: actions{
		"preview": stay,
		"approve": grant("subscriptions.amend", "The terms are changed."),
	}},
}

func reason(v *visit) any { return wire.Reason{Reason: v.form.text("reason")} }

func addContainers(v *visit) error {
	added := v.form.identifiers("add")
	if len(added) == 0 {
		return problem.In("add", "name a container to add")
	}
	_, err := call[any](v, "subscriptions.changeIdentifiers", byID(v), wire.IdentifierChange{Add: added})
	return v.leave(err, v.self(), flash{Text: "The containers are added."})
}

func subscriptionsAs(role string) func(*visit) (any, error) {
	return func(v *visit) (any, error) {
		with := v.search("status", "channel")
		narrowed := with["status"]+with["channel"] != ""
		with["role"], with["health"] = role, "true"
		list, err := call[subscriptionList](v, "subscriptions.list", v.paged(with), nil)
		return struct {
			subscriptionList
			Narrowed bool
		}{list, narrowed}, err
	}
}

// onSubscription is the data of a page about one subscription.
type onSubscription struct {
	Sub wire.Subscription

	// Resumable says that the reader can lift a hold, and Paused that it has paused it itself.
	Resumable, Paused bool
}

func (o onSubscription) pending() bool { return o.Sub.Status == wire.Pending }

// Running reports whether the subscription has been approved and has not ended.
func (o onSubscription) Running() bool {
	return o.Sub.Status == wire.Active || o.Sub.Status == wire.Paused || o.Sub.Status == wire.Suspended
}

// Ended reports whether its status is final.
func (o onSubscription) Ended() bool {
	return !o.Running() && !o.pending() && o.Sub.Status != wire.Invited
}

// subscription fetches the page's subscription. A party that is on its other side is sent to the page for that.
func (v *visit) subscription(asOwner bool) (onSubscription, error) {
	sub, err := call[wire.Subscription](v, "subscriptions.get", quickly(byID(v)), nil)
	switch {
	case err != nil:
	case asOwner && sub.Owner != v.caller.Party:
		err = v.leave(nil, "subscriptions/"+sub.ID, flash{})
	case !asOwner && sub.Consumer != v.caller.Party:
		err = v.leave(nil, "subscribers/"+sub.ID, flash{})
	}
	held := func(by subscriptions.Holder) bool { return slices.Contains(sub.HeldBy, string(by)) }
	side := subscriptions.HolderOf(v.caller.Party, sub.Consumer)
	return onSubscription{Sub: sub, Resumable: slices.ContainsFunc(side.Lifts(), held), Paused: held(side)}, err
}

func subscriber(v *visit) (any, error) {
	var data struct {
		onSubscription
		Containers wire.List[wire.Identifier]
	}
	var err error
	if data.onSubscription, err = v.subscription(true); err == nil && data.Running() && data.Sub.IdentifierCount != nil {
		data.Containers, err = call[wire.List[wire.Identifier]](v, "subscriptions.identifiers", v.paged(byID(v)), nil)
	}
	return data, err
}

type preview = wire.Preview[*subscriptions.View]

// deciding loads the form of a grant's terms, and the preview of what is in it,
// for a subscription that fits the page.
func deciding(fits func(onSubscription) bool) func(*visit) (any, error) {
	return func(v *visit) (any, error) {
		var data struct {
			onSubscription
			Preview *preview // nil if the terms are refused
		}
		var err error
		if data.onSubscription, err = v.subscription(true); err != nil || v.answered {
			return nil, err
		}
		if !fits(data.onSubscription) {
			if v.form.trouble != nil {
				return nil, v.form.trouble
			}
			return nil, v.leave(nil, "subscribers/"+data.Sub.ID, flash{})
		}
		v.form.suggest(url.Values{"history": {strconv.FormatBool(data.Sub.History)}, "forward": {strconv.FormatBool(data.Sub.Forward)}}, "preview", "approve")
		terms, err := v.form.terms()
		if err == nil {
			var drafted preview
			if drafted, err = call[preview](v, "subscriptions.preview", byID(v), terms); err == nil {
				data.Preview = &drafted
			}
		}
		return data, v.beside(err)
	}
}

// terms reads the owner's terms. An input that is left empty leaves its term as it is.
func (f *form) terms() (terms wire.Terms, err error) {
	terms = wire.Terms{
		History: new(f.ticked("history")), Forward: new(f.ticked("forward")),
		Disclosure: notification.Disclosure(f.text("disclosure")), Identifiers: f.identifiers("identifiers"),
	}
	if terms.Disclosure == notification.Metadata {
		terms.Include = []string{}
	}
	if f.ticked("unfiltered") {
		terms.Filters = []wire.Filter{}
	}
	if steps := f.spellings("steps", stepOf); steps != nil {
		f.blame("filters", "steps")
		terms.Filters = []wire.Filter{wire.EPCISFilter("EQ_bizStep", steps)}
	}
	if day := f.text("expiresAt"); day != "" {
		if terms.ExpiresAt, err = time.Parse(time.DateOnly, day); err != nil || terms.ExpiresAt.IsZero() {
			return terms, problem.In("expiresAt", "give a date in the future, such as 2030-12-31")
		}
	}
	return terms, nil
}

// identifiers is nil if the input is empty. If it holds only separators it is an
// empty list, which covers nothing, lest a slip grant everything.
func (f *form) identifiers(name string) (identifiers []wire.Identifier) {
	if f.text(name) != "" {
		identifiers = []wire.Identifier{}
	}
	for _, id := range f.cargo(name) {
		identifiers = append(identifiers, wire.Identifier{ID: id})
	}
	return identifiers
}

func grant(name, done string) action {
	return func(v *visit) error {
		terms, err := v.form.terms()
		if err != nil {
			return err
		}
		sub, err := call[wire.Subscription](v, name, byID(v), terms)
		return v.leave(err, "subscribers/"+sub.ID, flash{Text: done})
	}
}

func invite(v *visit) error {
	f := &v.form
	terms, err := f.terms()
	if err != nil {
		return err
	}
	sub, err := call[wire.Subscription](v, "channels.invite", byName(v), wire.Invitation{
		Party: f.text("party"), Role: f.text("role"), Purpose: f.text("purpose"), Publish: f.ticked("publish"), Terms: terms,
	})
	return v.leave(err, "subscribers/"+sub.ID, flash{Text: "The invitation is sent."})
}
