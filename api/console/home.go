package console

import (
	"errors"
	"net/url"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/channels"
	"github.com/bdi-router/bdi-router/router/feed"
)

type subscriptionList = wire.List[wire.Subscription]

var homePages = []page{
	{path: "/{$}", template: "home", section: "home", live: true, load: home},
	{path: "/timeline", template: "timeline", section: "timeline", live: true, load: timeline},
	{path: "/audit", template: "audit", section: "audit", load: audit},
	{path: "/audit.csv", section: "audit", load: func(v *visit) (any, error) {
		with := v.search("label", "subscription", "router")
		with["format"] = wire.CSV
		return nil, v.download("audit.export", with, "audit")
	}},
}

func home(v *visit) (any, error) {
	var data struct {
		Channels                   wire.List[wire.Branch]
		Subscriptions, Invitations subscriptionList
		Notices                    feed.Latest
	}
	const few = "6"
	var errs [4]error
	data.Channels, errs[0] = call[wire.List[wire.Branch]](v, "channels.tree", args{"limit": few}, nil)
	data.Subscriptions, errs[1] = call[subscriptionList](v, "subscriptions.list", args{"role": "consumer", "health": "true", "limit": few}, nil)
	data.Invitations, errs[2] = call[subscriptionList](v, "subscriptions.list", args{"role": "consumer", "status": string(wire.Invited), "limit": few}, nil)
	data.Notices, errs[3] = call[feed.Latest](v, "notifications.latestOwn", args{"owner": v.caller.Party, "name": channels.Inbox, "limit": few}, nil)
	return data, errors.Join(errs[:]...)
}

func timeline(v *visit) (any, error) {
	var data struct {
		feed.Timeline
		Of string
	}
	by := "identifier"
	if v.query("by") == "channel" {
		by = "channel"
	}
	data.Of = v.query("of")
	v.form.suggest(url.Values{"of": {data.Of}, "by": {by}})
	if data.Of == "" {
		return data, nil
	}
	var err error
	v.form.blame(by, "of")
	data.Timeline, err = call[feed.Timeline](v, "notifications.timeline", args{by: data.Of}, nil)
	return data, v.beside(err)
}

func audit(v *visit) (any, error) {
	with := v.search("label", "subscription", "router")
	query := url.Values{}
	for name, value := range with {
		query.Set(name, value)
	}
	entries, err := call[feed.Latest](v, "audit.latest", v.paged(with), nil)
	return struct {
		feed.Latest
		Export string
	}{entries, "audit.csv?" + query.Encode()}, err
}
