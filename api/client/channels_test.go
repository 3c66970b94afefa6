package client_test

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/bdi-router/bdi-router/api/client"
	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/router/routertest"
)

func TestChannels(t *testing.T) {
	t.Parallel()
	const owner = "did:ishare:EU.NL+1@x"
	r, ctx := routertest.Start(t), t.Context()
	c := connect(r.Party(owner))
	for _, name := range []string{"a", "a.1", "a.2", "a.3", "a.4", "b"} {
		of(c.CreateChannel(ctx, wire.NewChannel{Name: name, Settings: wire.Settings{Listed: new(true), Description: new("moves")}})).must(t)
	}
	under := c.Channels(ctx, wire.ChannelQuery{Under: "a", Paging: wire.Paging{Limit: 2}})
	for range 2 {
		if all := of(client.Collect(under)).must(t); len(all) != 5 || all[4].Name != "a.4" {
			t.Fatalf("the pages gave %+v", all)
		}
	}

	of(c.ChangeChannel(ctx, owner, "b", wire.Settings{Isolated: new(true)}, "description")).must(t)
	if b := of(c.Channel(ctx, owner, "b")).must(t); !b.Isolated || !b.Listed || b.Description != "" {
		t.Errorf("after the change: %+v", b)
	}

	key := connect(&routertest.Party{T: t, URL: r.URL, Token: of(c.NewPublishKey(ctx, owner, "b")).must(t).Key})
	if limits := of(key.PublishLimits(ctx, owner, "b")).must(t); limits != (client.Limits{Events: 20000, Bytes: 32 << 20}) {
		t.Errorf("the limits are %+v", limits)
	}
	succeeds(t, c.DeletePublishKey(ctx, owner, "b"))
	refused(t, of(key.PublishLimits(ctx, owner, "b")).err, problem.Unauthenticated, "")

	refused(t, c.DeleteChannel(ctx, owner, "a", false), problem.Conflict, "daughters")
	succeeds(t, c.DeleteChannel(ctx, owner, "a", true))
	refused(t, of(c.Channel(ctx, owner, "a.1")).err, problem.NotFound, "a.1")
}

type unclosable struct {
	io.Reader
	t *testing.T
}

func (u unclosable) Close() error {
	u.t.Error("the body was closed")
	return nil
}

func TestPublish(t *testing.T) {
	t.Parallel()
	terminal, ctx := routertest.Start(t).Party("terminal"), t.Context()
	terminal.Channel("papers", `"disclosure":"full"`)
	c := connect(terminal)
	options := client.PublishOptions{ContentType: "text/csv", IdempotencyKey: "1", Label: "manifest", Link: "https://source.example/a>b"}
	first := of(c.Publish(ctx, "terminal", "papers", unclosable{strings.NewReader("[a],b"), t}, options)).must(t).Notifications[0]
	second := of(c.Publish(ctx, "terminal", "papers", strings.NewReader("c,d"), options)).must(t).Notifications[0]
	if first.Duplicate || second != (wire.Receipt{ID: first.ID, Duplicate: true}) {
		t.Errorf("got %+v and %+v", first, second)
	}

	broken := io.MultiReader(strings.NewReader(routertest.Event("loading", "box")+"\n"), iotest.ErrReader(io.ErrClosedPipe))
	if _, err := c.Publish(ctx, "terminal", "papers", broken, client.PublishOptions{}); err == nil {
		t.Error("half a body was published")
	}
	refused(t, of(c.Publish(ctx, "terminal", "papers", iotest.ErrReader(io.ErrClosedPipe), client.PublishOptions{Size: 1 << 30})).err, problem.TooLarge, "32 MiB")

	all := of(client.Collect(c.History(ctx, client.OfChannel("terminal", "papers"), wire.Reading{}))).must(t)
	if len(all) != 1 || fmt.Sprintf("%s %s %s", all[0].Label, all[0].Data.Link, all[0].Data.Content) != `manifest https://source.example/a%3Eb "[a],b"` {
		t.Errorf("stored: %+v", all)
	}
}

func TestCapture(t *testing.T) {
	t.Parallel()
	terminal, ctx := routertest.Start(t).Party("terminal"), t.Context()
	terminal.Channel("container")
	c := connect(terminal)
	document := routertest.Document(routertest.EventAt("never", "loading", "bad"), routertest.Event("loading", "good"))
	job := of(c.Capture(ctx, "terminal", "container", strings.NewReader(document), client.Proceed, client.PublishOptions{})).must(t)
	if again := of(c.CaptureJob(ctx, "terminal", "container", job.CaptureID)).must(t); again.Success || len(again.Errors) != 1 {
		t.Errorf("the job is %+v", again)
	}
	if page := of(c.Read(ctx, client.OfChannel("terminal", "container"), wire.Reading{})).must(t); len(page.Items) != 1 || page.Items[0].Subject != "good" {
		t.Errorf("stored: %+v", page)
	}
}

func TestRulesAndServices(t *testing.T) {
	t.Parallel()
	terminal, ctx := routertest.Start(t).Party("terminal"), t.Context()
	terminal.Channel("container")
	terminal.Channel("copies")
	c := connect(terminal)
	routes := []wire.Route{{Destinations: []wire.Destination{{Channel: "copies"}}}}
	if rule := of(c.CreateRule(ctx, wire.NewRule{Name: "copy", Sources: []wire.RuleSource{{Channel: "container"}}, Routes: routes})).must(t); len(rule.Destinations) != 1 {
		t.Errorf("the rule is %+v", rule)
	}

	terms := wire.ServiceTerms{Description: "the gate", Operations: []wire.QueuedOperation{{Name: "book"}}, Allowed: []string{"carrier"}}
	of(c.RegisterService(ctx, wire.NewService{Name: "slots", ServiceTerms: terms})).must(t)
	changed := of(c.ChangeService(ctx, "terminal", "slots", wire.ServiceTerms{Allowed: []string{}})).must(t)
	if changed.Description != "the gate" || len(changed.Operations) != 1 || len(changed.Allowed) != 0 {
		t.Errorf("after the change: %+v", changed)
	}
}
