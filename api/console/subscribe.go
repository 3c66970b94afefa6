package console

import (
	"fmt"
	"net/url"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
)

const onlyActual = "data.when.classifier == 'actual'"

func catalogue(v *visit) (any, error) {
	with := v.search("search")
	with["listed"] = "true"
	return call[wire.List[wire.Channel]](v, "channels.list", v.paged(with), nil)
}

func subscribing(v *visit) (any, error) {
	v.form.suggest(url.Values{"owner": {v.query("owner")}, "channel": {v.query("channel")}, "sink.type": {string(wire.Pull)}}, "subscribe")
	return nil, nil
}

func subscribe(v *visit) error {
	f := &v.form
	request := wire.NewSubscription{
		Owner: f.text("owner"), Channel: f.text("channel"), Purpose: f.text("purpose"),
		Sink: f.sink(), Filters: f.filters(), Identifiers: f.identifiers("identifiers"),
	}
	if f.ticked("past") {
		request.Start = wire.StartEarliest
	}
	sub, err := call[wire.Subscription](v, "subscriptions.create", nil, request)
	if problem.KindOf(err) == problem.NotFound {
		f.blame("", "channel")
		err = problem.NotFound.New("no channel %.200q of owner %.200q; check both", request.Channel, request.Owner)
	}
	return v.leave(err, "subscriptions/"+sub.ID, flash{Text: "Your request is sent.", Secret: sub.Secret})
}

func accept(v *visit) error {
	sub, err := call[wire.Subscription](v, "subscriptions.accept", byID(v), wire.Acceptance{Sink: v.form.sink(), Filters: v.form.filters()})
	return v.leave(err, v.self(), flash{Text: "You have accepted the invitation.", Secret: sub.Secret})
}

func (f *form) sink() wire.Sink {
	sink := wire.Sink{Type: wire.SinkType(f.text("sink.type"))}
	if sink.Type != wire.Webhook {
		return sink
	}
	if sink.URL = f.text("sink.url"); f.text("sink.headers") != "" {
		sink.Headers = map[string]string{"Authorization": f.text("sink.headers")}
	}
	return sink
}

// filters reads the plain fields for the usual filters.
func (f *form) filters() (filters []wire.Filter) {
	add := func(input string, filter wire.Filter) {
		f.blame(fmt.Sprintf("filters[%d]", len(filters)), input)
		filters = append(filters, filter)
	}
	if steps := f.spellings("steps", stepOf); steps != nil {
		add("steps", wire.EPCISFilter("EQ_bizStep", steps))
	}
	if places := f.spellings("places", placeOf); places != nil {
		add("places", wire.Filter{Any: []wire.Filter{wire.EPCISFilter("EQ_readPoint", places), wire.EPCISFilter("EQ_bizLocation", places)}})
	}
	if f.ticked("actual") {
		add("actual", wire.Filter{CEL: new(onlyActual)})
	}
	if expression := f.text("expression"); expression != "" {
		add("expression", wire.Filter{CEL: &expression})
	}
	return filters
}
