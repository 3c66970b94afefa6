package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz/registers"
	"github.com/bdi-router/bdi-router/epcis/notification"
	"github.com/bdi-router/bdi-router/router"
)

// The port's companies, none of which exists.
const (
	atlantis  = "atlantis-terminal.example"
	lilliput  = "lilliput-forwarding.example"
	erewhon   = "erewhon-barges.example"
	ruritania = "ruritania-haulage.example"
	laputa    = "laputa-cold-store.example"
	authority = "utopia-port.example"

	order = "order.LF-2041"
)

// port is a made-up port, to look at in the console.
type port struct {
	neighbours *httptest.Server // its register, and its parties' webhooks
	parties    map[string]party
	source     *archive
	moves      int
}

func newPort() *port {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /register/{party}", func(w http.ResponseWriter, r *http.Request) {
		if r.PathValue("party") == laputa {
			http.NotFound(w, r)
			return
		}
		_, _ = io.WriteString(w, `{"rating":"good","memberSince":2019,"insured":true}`) // the router has left
	})
	mux.HandleFunc("POST /planning", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("POST /barges", func(w http.ResponseWriter, r *http.Request) {
		// This one has a fault, so that there are failures to look into.
		if body, _ := io.ReadAll(r.Body); bytes.Contains(body, []byte(`"inspecting"`)) {
			w.WriteHeader(http.StatusUnprocessableEntity)
		}
	})
	return &port{neighbours: httptest.NewServer(mux), parties: map[string]party{}}
}

func (p *port) configure(c *router.Config) {
	c.Lookups = []registers.Lookup{{Name: "reputation", URL: p.neighbours.URL + "/register/{party}"}}
	c.RetryFor = 20 * time.Second
}

func (p *port) close() {
	for _, party := range p.parties {
		party.Close()
	}
	if p.source != nil {
		p.source.Close()
	}
	p.neighbours.Close()
}

func (p *port) webhook(path string) wire.Sink {
	return wire.Sink{Type: wire.Webhook, URL: p.neighbours.URL + path}
}

// open has the companies join, and set up what they would.
func (p *port) open(ctx context.Context, d *demo) (err error) {
	for _, id := range []string{atlantis, lilliput, erewhon, ruritania, laputa, authority} {
		joined, err := d.join(id, id == authority)
		if err != nil {
			return err
		}
		p.parties[id] = joined
	}
	if p.source, err = startArchive(p.parties[atlantis]); err != nil {
		return err
	}
	for _, step := range []func(context.Context) error{p.createChannels, p.subscribe, p.catchUp, p.automate} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (p *port) createChannels(ctx context.Context) (err error) {
	create := func(owner, name, description string, settings wire.Settings) {
		if settings.Description = &description; owner == atlantis {
			settings.LinkTemplate = new(p.source.URL + "/events/{eventID}")
		} else {
			settings.Disclosure = new(notification.Full)
		}
		_, failure := p.parties[owner].CreateChannel(ctx, wire.NewChannel{Name: name, Settings: settings})
		err = errors.Join(err, failure)
	}
	create(atlantis, "container", "Every container move on the quay, in the stack and at the gate", wire.Settings{Listed: new(true), PlaceBy: new(wire.ByBizStep)})
	create(atlantis, "vessel", "Expected arrivals of deep-sea vessels", wire.Settings{Listed: new(true)})
	create(atlantis, "customs", "Inspections, for the customs desk alone", wire.Settings{})
	create(erewhon, "barge", "Departures of the inland shuttle", wire.Settings{Listed: new(true)})
	create(lilliput, order, "Garden furniture, door to door", wire.Settings{})
	return err
}

func (p *port) subscribe(ctx context.Context) (err error) {
	ask := func(consumer, channel, purpose string, request wire.NewSubscription, terms *wire.Terms) {
		request.Owner, request.Channel, request.Purpose = atlantis, channel, purpose
		sub, failure := p.parties[consumer].Subscribe(ctx, request)
		if failure == nil && terms != nil {
			_, failure = p.parties[atlantis].Approve(ctx, sub.ID, *terms)
		}
		err = errors.Join(err, failure)
	}
	every := func(step, count int) (some []wire.Identifier) {
		for n := range count {
			some = append(some, wire.Identifier{ID: box(n * step)})
		}
		return some
	}
	pull := wire.Sink{Type: wire.Pull}
	ask(lilliput, "container", "To plan the pick-up of our customers’ import containers",
		wire.NewSubscription{Sink: p.webhook("/planning")}, &wire.Terms{Identifiers: every(3, boxes/3), History: new(true)})
	ask(lilliput, "vessel", "To warn our customers of delays", wire.NewSubscription{Sink: pull}, &wire.Terms{History: new(true)})
	ask(erewhon, "container", "To plan the stowage of the inland shuttle", wire.NewSubscription{Sink: p.webhook("/barges")}, &wire.Terms{})
	ask(ruritania, "container", "To send a truck as soon as a container is off the ship",
		wire.NewSubscription{Sink: p.webhook("/planning"), Identifiers: every(2, 4)}, nil)
	ask(laputa, "vessel", "To have staff ready when chilled cargo arrives", wire.NewSubscription{Sink: pull}, nil)
	_, failure := p.parties[lilliput].Invite(ctx, lilliput, order, wire.Invitation{
		Party: erewhon, Role: "carrier", Purpose: "You carry the inland leg of this order", Publish: true,
	})
	return errors.Join(err, failure)
}

func (p *port) automate(ctx context.Context) error {
	terminal := p.parties[atlantis]
	_, rule := terminal.CreateRule(ctx, wire.NewRule{Name: "inspections", Sources: []wire.RuleSource{{Channel: "container"}}, Routes: []wire.Route{
		{Label: "^inspecting$", Destinations: []wire.Destination{{Name: "Customs desk", Channel: "customs"}}},
		{Default: true, Destinations: []wire.Destination{{Name: "Yard planning", Webhook: &wire.WebhookDestination{URL: p.neighbours.URL + "/planning"}}}},
	}})
	_, often := terminal.CreateJob(ctx, wire.JobTerms{ID: "reefer-round", Name: "Reefer round", Cron: "* * * * *", Content: jsontext.Value(`{"stack":"R2"}`)})
	_, daily := terminal.CreateJob(ctx, wire.JobTerms{ID: "shift-report", Name: "Shift report", Cron: "0 6,14,22 * * *", TimeZone: "Europe/Amsterdam"})
	_, export := terminal.ExportChannel(ctx, atlantis, "container", wire.ChannelExport{})
	_, service := terminal.RegisterService(ctx, wire.NewService{Name: "slots", ServiceTerms: wire.ServiceTerms{
		Description: "Books a time at the gate", Operations: []wire.QueuedOperation{{Name: "book"}, {Name: "cancel"}}, Allowed: []string{lilliput, ruritania},
	}})
	return errors.Join(rule, often, daily, export, service)
}

// invite prints a link to the console for each point of view.
func (p *port) invite(ctx context.Context, out io.Writer, folder string) error {
	fmt.Fprintln(out, "\nA made-up port now runs on this router. Each link signs you in to its console, once:")
	for _, seat := range []struct{ party, sees string }{
		{atlantis, "A terminal, with requests to decide on"},
		{lilliput, "A forwarder that follows its own containers"},
		{erewhon, "A barge operator whose webhook fails"},
		{authority, "The router's operator"},
	} {
		link, err := p.parties[authority].ConsoleLink(ctx, wire.NewConsoleLink{Party: seat.party, Operator: seat.party == authority, ValidFor: wire.Duration(24 * time.Hour)})
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "\n%s:\n  %s\n", seat.sees, link.URL)
	}
	fmt.Fprintf(out, "\nA browser has one sign-in at a time. For a new link:\n  bdi-router console %s --data %s\n", atlantis, folder)
	return nil
}
