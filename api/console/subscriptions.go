package console

import (
	"maps"
	"net/url"
	"regexp"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/router/feed"
)

var consumerPages = []page{
	{path: "/catalogue", template: "catalogue", section: "catalogue", load: catalogue},
	{path: "/subscribe", template: "subscribe", section: "catalogue", load: subscribing, actions: actions{"subscribe": subscribe}},
	{path: "/subscriptions", template: "subscriptions", section: "subscriptions", live: true, load: subscriptionsAs("consumer")},
	{path: "/subscriptions/{id}", template: "feed", section: "subscriptions", live: true, load: liveFeed, actions: actions{"accept": accept}},
	{path: "/subscriptions/{id}/link", template: "link", section: "subscriptions", load: followLink, actions: actions{"follow": stay}},
	{path: "/subscriptions/{id}/delivery", template: "delivery", section: "subscriptions", live: true, load: deliveries, actions: actions{
		"test": testDelivery, "redrive": redrive, "replay": replay,
	}},
	{path: "/subscriptions/{id}/settings", template: "subscription", section: "subscriptions", load: subscriptionSettings, actions: actions{
		"pause":  act("subscriptions.pause", byID, nil, "Deliveries are paused. Nothing is lost."),
		"resume": act("subscriptions.resume", byID, nil, "Deliveries go on."),
		"cancel": remove("subscriptions.cancel", byID, "subscriptions", "The subscription is cancelled."),
		"rotate": rotateSecret, "move": moveSink,
	}},
}

func liveFeed(v *visit) (any, error) {
	var data struct {
		onSubscription
		Events feed.Latest
	}
	var err error
	v.form.suggest(url.Values{"sink.type": {string(wire.Pull)}}, "accept")
	if data.onSubscription, err = v.subscription(false); err == nil && !v.answered && data.Running() {
		data.Events, err = call[feed.Latest](v, "notifications.latest", v.paged(byID(v)), nil)
		v.wakeOn("notifications.read", byID(v), data.Events.Next)
	}
	return data, err
}

// plainOrigin matches an origin that cannot be read as anything more in a policy.
var plainOrigin = regexp.MustCompile(`^https?://[a-z0-9.-]+(:\d+)?$`)

// followLink gets a source token, with which the browser itself fetches the
// link: data behind a link never passes through the router.
func followLink(v *visit) (any, error) {
	if !v.form.Sent("follow") {
		return nil, v.leave(nil, "subscriptions/"+url.PathEscape(v.r.PathValue("id")), flash{})
	}
	cursor := v.form.text("cursor")
	token, err := call[wire.SourceToken](v, "sources.token", byID(v), wire.NewSourceToken{Cursor: cursor})
	if err != nil {
		return nil, err
	}
	if link, err := url.Parse(token.Link); err == nil && plainOrigin.MatchString(wire.Origin(link)) {
		v.w.Header().Set("Content-Security-Policy", policy(wire.Origin(link)))
	}
	return struct {
		wire.SourceToken
		ID, Cursor string
	}{token, v.r.PathValue("id"), cursor}, nil
}

func deliveries(v *visit) (any, error) {
	var data struct {
		onSubscription
		Dead wire.List[wire.DeadLetter]
	}
	var err error
	if data.onSubscription, err = v.subscription(false); err == nil && data.Sub.Delivery != nil {
		data.Dead, err = call[wire.List[wire.DeadLetter]](v, "subscriptions.deadLetters", v.paged(byID(v)), nil)
	}
	return data, err
}

func testDelivery(v *visit) error {
	result, err := call[wire.TestDelivery](v, "subscriptions.test", byID(v), nil)
	if err != nil {
		return err
	}
	if !result.Delivered {
		return v.leave(nil, v.self(), flash{Text: "The test failed: " + clip(result.Cause) + ".", Bad: true})
	}
	return v.leave(nil, v.self(), flash{Text: "The test was delivered."})
}

func redrive(v *visit) error {
	again, err := call[wire.Redriven](v, "subscriptions.redrive", byID(v), wire.Redrive{IDs: v.form.values["letter"]})
	return v.leave(err, v.self(), redriven(again))
}

func redriven(again wire.Redriven) flash {
	return flash{Text: "Sending " + english.Plural(again.Redriven, "dead letter", "") + " again."}
}

func replay(v *visit) error {
	from := v.form.text("from")
	if from != wire.StartEarliest {
		ago, err := v.form.duration("from")
		if err != nil {
			return err
		}
		from = v.Table.Login.Now().Add(-time.Duration(ago)).Format(time.RFC3339)
	}
	_, err := call[any](v, "subscriptions.replay", byID(v), wire.Replay{From: from})
	return v.leave(err, v.self(), flash{Text: "The replay has begun."})
}

func subscriptionSettings(v *visit) (any, error) {
	data, err := v.subscription(false)
	v.form.suggest(url.Values{"sink.url": {data.Sub.Sink.URL}}, "move")
	return data, err
}

func rotateSecret(v *visit) error {
	overlap, err := v.form.duration("overlap")
	if err != nil {
		return err
	}
	sub, err := call[wire.Subscription](v, "subscriptions.rotateSecret", byID(v), wire.Rotation{Overlap: &overlap})
	return v.leave(err, v.self(), flash{Text: "The secret is replaced.", Secret: sub.Secret})
}

func moveSink(v *visit) error {
	sub, err := call[wire.Subscription](v, "subscriptions.get", quickly(byID(v)), nil)
	if err != nil {
		return err
	}
	v.form.blame("sink", "sink.headers")
	address, header := v.form.text("sink.url"), v.form.text("sink.headers")
	if web(address) == "" {
		return problem.In("sink.url", "give an address that begins with https://")
	}
	if header == "" && address != sub.Sink.URL && sub.Sink.Headers["Authorization"] != "" {
		return problem.In("sink.headers", "type the header again: the old one is not sent to a new address")
	}
	if sub.Sink.URL = address; header != "" {
		headers := map[string]string{}
		maps.Copy(headers, sub.Sink.Headers)
		headers["Authorization"], sub.Sink.Headers = header, headers
	}
	_, err = call[any](v, "subscriptions.change", byID(v), wire.SubscriptionChange{Sink: &sub.Sink})
	return v.leave(err, v.self(), flash{Text: "The webhook is changed."})
}
