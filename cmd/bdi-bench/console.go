package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"time"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz/egress"
)

const consoleMethod = `100,000 channels, 10,000 subscriptions and a million notifications, all between one owner and one consumer. ` +
	`Nearly all subscriptions are webhooks on one channel each; one takes everything, one has a filter that nothing passes, and one is pending. ` +
	`Another, and a paused rule, have the whole log as their backlog. ` +
	`After a restart, each page of the console is fetched three times, and the slowest counts. So the first finds the router's caches cold, though not the system's.`

// pageGoal is in milliseconds.
const pageGoal = 200

// consolePage is a page, and a text that it must hold.
type consolePage struct{ name, path, holds string }

func console(ctx context.Context, r *run) error {
	subscriptions := r.upTo(10_000)
	count := 10 * subscriptions
	return r.onRouter(ctx, func(g *rig) error {
		if err := g.growTree(ctx, count); err != nil {
			return err
		}
		owners, consumers, err := g.fillForConsole(ctx, subscriptions, count)
		if err != nil {
			return err
		}
		if err := g.startRouter(ctx); err != nil {
			return err
		}
		if err := g.timePages(ctx, ownerID, owners); err != nil {
			return err
		}
		return g.timePages(ctx, consumerID, consumers)
	})
}

// fillForConsole returns the pages of the owner, who is an operator too, and those of the consumer.
func (g *rig) fillForConsole(ctx context.Context, subscriptions, count int) (owners, consumers []consolePage, err error) {
	hay := g.feed(oweNothing).on(treeChannel).among(count).inDocuments(jsonDocument, g.upTo(documentSize))
	if _, err := hay.load(documentPublishers, g.scaled(1_000_000)-count).cold(ctx); err != nil {
		return nil, nil, err
	}
	sinks, err := g.webhooks(subscriptions, 0)
	if err != nil {
		return nil, nil, err
	}
	pushed, err := g.grant(ctx, sinks, func(n int, request *wire.NewSubscription, terms *wire.Terms) {
		request.Channel, terms.History = g.daughter(n), new(true)
	})
	if err != nil {
		return nil, nil, err
	}
	var ids [4]string
	pull := wire.Sink{Type: wire.Pull}
	for i, request := range []wire.NewSubscription{
		{Sink: pull},
		{Sink: pull, Filters: []wire.Filter{{Exact: map[string]string{"label": "never"}}}},
		{Sink: wire.Sink{Type: wire.NATS}, Start: wire.StartEarliest}, // no client takes its pushes
		{Sink: pull},
	} {
		request.Channel = treeChannel
		sub, err := g.consumer.subscribe(request)
		if ids[i] = sub.ID; err == nil && i < len(ids)-1 {
			err = g.owner.act(sub.ID, "approve", wire.Terms{History: new(true)})
		}
		if err != nil {
			return nil, nil, err
		}
	}
	var export wire.Operation
	for path, body := range map[string]string{
		"/v1/jobs":  `{"Id":"report","Name":"report","ScheduleCRONUTC":"0 0 1 1 *"}`,
		"/v1/rules": `{"name":"copy","paused":true,"start":"earliest","sources":["` + treeChannel + `"],"routes":[{"destinations":[{"channel":"` + topChannel + `"}]}]}`,
	} {
		if err := g.owner.call(http.MethodPost, path, jsonType, []byte(body), nil); err != nil {
			return nil, nil, err
		}
	}
	err = g.owner.post(channelPath(g.daughter(0))+"/export", wire.ChannelExport{}, &export)
	one, everything, nothing, behind, pending, box := pushed[0], ids[0], ids[1], ids[2], ids[3], g.events.container(0)
	const event = `class="event"`
	owners = []consolePage{
		{"overview", "/", pending},
		{"channel tree", "/channels", "All daughters"},
		{"one level of the tree", "/channels?under=" + treeChannel, "Next page"},
		{"new channel", "/new-channel", "Create"},
		{"events of the whole tree", "/channels/" + treeChannel, event},
		{"events of one channel", "/channels/" + g.daughter(count-1), event},
		{"publish", "/channels/" + treeChannel + "/publish", "A file"},
		{"invite", "/channels/" + treeChannel + "/invite", "Invite a party"},
		{"channel settings", "/channels/" + treeChannel + "/settings", "In force"},
		{"requests", "/requests", pending},
		{"request with its preview", "/requests/" + pending, event},
		{"subscribers", "/subscribers", consumerID},
		{"subscribers, none matching", "/subscribers?status=revoked", "No subscriber matches"},
		{"subscriber", "/subscribers/" + one, "Dead letters"},
		{"terms with their preview", "/subscribers/" + one + "/terms", event},
		{"owner's timeline", "/timeline?of=" + box, event},
		{"audit trail", "/audit", "Earlier"},
		{"audit trail, none matching", "/audit?label=source.", "wider search"},
		{"jobs", "/jobs", "report"},
		{"job", "/job?id=report", "Next firings"},
		{"rules", "/rules", "copy"},
		{"rule with a backlog", "/rule?name=copy", " waiting</span>"},
		{"operations", "/operations", export.ID},
		{"operation", "/operations/" + export.ID, "Submitted"},
		{"router health", "/health", "Published"},
		{"parties", "/parties", consumerID},
		{"party", "/party?id=" + consumerID, "Known since"},
		{"peers", "/peers", "No peers"},
		{"services", "/services", "Built in"},
		{"service bus", "/bus", "No party has a service"},
	}
	consumers = []consolePage{
		{"consumer's overview", "/", ownerID},
		{"catalogue", "/catalogue", "Nothing is listed"},
		{"request form", "/subscribe", "Send the request"},
		{"subscriptions", "/subscriptions", ownerID},
		{"feed of one channel", "/subscriptions/" + one, event},
		{"feed of the whole tree", "/subscriptions/" + everything, event},
		{"feed that nothing passes", "/subscriptions/" + nothing, "Feed"},
		{"delivery", "/subscriptions/" + one + "/delivery", "Dead letters"},
		{"feed with a backlog", "/subscriptions/" + behind, event},
		{"delivery with a backlog", "/subscriptions/" + behind + "/delivery", "Dead letters"},
		{"subscription settings", "/subscriptions/" + one + "/settings", "Rotate"},
		{"timeline of a container", "/timeline?of=" + box, event},
		{"timeline of an order", "/timeline?by=channel&of=" + g.daughter(0), event},
	}
	return owners, consumers, err
}

func (g *rig) timePages(ctx context.Context, party string, pages []consolePage) error {
	browser, err := g.signIn(ctx, party)
	if err != nil {
		return err
	}
	defer browser.CloseIdleConnections()
	for _, p := range pages {
		var slowest time.Duration
		for range 3 {
			start := time.Now()
			page, err := readPage(browser.Get("http://" + g.server.Listen + p.path))
			if slowest = max(slowest, time.Since(start)); err != nil {
				return fmt.Errorf("%s: %w", p.name, err)
			}
			if !bytes.Contains(page, []byte(p.holds)) {
				return fmt.Errorf("%s: the page lacks %q", p.name, p.holds)
			}
		}
		g.recordTime(p.name, slowest, atMost(pageGoal))
	}
	return nil
}

func (g *rig) signIn(ctx context.Context, party string) (*http.Client, error) {
	printed, err := output(command(ctx, g.Router, "console", party, "--operator", "--data", g.dir))
	if err != nil {
		return nil, err
	}
	link, code, _ := strings.Cut(strings.TrimSpace(string(printed)), "#")
	jar, _ := cookiejar.New(nil) // never fails
	// The overview that follows is not fetched, so that it is still cold.
	browser := &http.Client{Jar: jar, CheckRedirect: egress.NoRedirect}
	answer, err := browser.PostForm(link, url.Values{"do": {"enter"}, "code": {code}})
	if err != nil {
		return nil, err
	}
	return browser, answer.Body.Close()
}

func readPage(answer *http.Response, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("status %d", answer.StatusCode)
	}
	return io.ReadAll(answer.Body)
}
