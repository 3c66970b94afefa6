package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/bdi-router/bdi-router/api/client"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/epcis/notification"
)

// door is a way for the owner to publish, and for the consumer to read one subscription.
type door interface {
	publish(ctx context.Context, channel, contentType string, body []byte) (wire.Published, error)
	read(context.Context, wire.Reading) (client.Page, error)

	// follow reads from the start, and goes on until the context ends.
	follow(ctx context.Context, into *tally) error
	close()
}

type httpDoor struct {
	*rig
	path string
}

func openHTTP(g *rig, subscription string) (door, error) {
	return httpDoor{g, "/v1/subscriptions/" + subscription + "/notifications"}, nil
}

func (d httpDoor) publish(_ context.Context, channel, contentType string, body []byte) (wire.Published, error) {
	return d.owner.publish(channel, contentType, body)
}

func (d httpDoor) read(_ context.Context, reading wire.Reading) (page client.Page, err error) {
	err = d.consumer.call(http.MethodGet, fmt.Sprintf("%s?limit=%d&after=%s", d.path, reading.Limit, reading.After), "", nil, &page)
	return page, err
}

func (d httpDoor) follow(ctx context.Context, into *tally) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+d.server.Listen+d.path, nil)
	if err != nil {
		return err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + d.consumer.token}, "Accept": {"text/event-stream"}}
	answer, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	lines := bufio.NewScanner(answer.Body)
	for lines.Scan() {
		if data, found := bytes.CutPrefix(lines.Bytes(), []byte("data: ")); found {
			var n notification.Notification
			if err := json.Unmarshal(data, &n); err != nil {
				return err
			}
			into.note(0, n.ID)
		}
	}
	return fmt.Errorf("the stream, with status %d, ended: %w", answer.StatusCode, cmp.Or(lines.Err(), io.EOF))
}

func (httpDoor) close() {}

type natsDoor struct {
	owner, consumer *nats.Conn
	subscription    string
}

func openNATS(g *rig, subscription string) (door, error) {
	owner, ownerErr := g.overNATS(g.owner)
	consumer, err := g.overNATS(g.consumer)
	return natsDoor{owner, consumer, subscription}, errors.Join(ownerErr, err)
}

func (d natsDoor) publish(ctx context.Context, channel, _ string, body []byte) (wire.Published, error) {
	return ask[wire.Published](ctx, d.owner, wire.PublishSubjects+channel, body)
}

func (d natsDoor) read(ctx context.Context, reading wire.Reading) (client.Page, error) {
	parameters := fmt.Appendf(nil, `{"id":%q,"after":%q,"limit":%d,"wait":%d}`, d.subscription, reading.After, reading.Limit, reading.Wait)
	return ask[client.Page](ctx, d.consumer, wire.RouterQueues+"notification.read", parameters)
}

func (d natsDoor) follow(ctx context.Context, into *tally) error {
	const longestWait = 55 // seconds, which outlasts a tally's patience
	return pull(ctx, d, longestWait, into)
}

func (d natsDoor) close() {
	d.owner.Close()
	d.consumer.Close()
}

// ask makes a request that must succeed, and decodes its answer.
func ask[Answer any](ctx context.Context, conn *nats.Conn, subject string, payload []byte) (answer Answer, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	reply, err := conn.RequestWithContext(ctx, subject, payload)
	if err != nil {
		return answer, fmt.Errorf("%s: %w", subject, err)
	}
	if code := reply.Header.Get(micro.ErrorCodeHeader); code != "" {
		return answer, fmt.Errorf("%s: status %s: %.500s", subject, code, reply.Data)
	}
	err = json.Unmarshal(reply.Data, &answer)
	return answer, err
}

type clientDoor struct {
	owner, consumer *client.Client
	feed            client.Feed
}

func openClient(g *rig, subscription string) (door, error) {
	owner, ownerErr := client.New("http://"+g.server.Listen, client.Token(g.owner.token))
	consumer, err := client.New("http://"+g.server.Listen, client.Token(g.consumer.token))
	return clientDoor{owner, consumer, client.OfSubscription(subscription)}, errors.Join(ownerErr, err)
}

func (d clientDoor) publish(ctx context.Context, channel, contentType string, body []byte) (wire.Published, error) {
	return d.owner.Publish(ctx, ownerID, channel, bytes.NewReader(body), client.PublishOptions{ContentType: contentType})
}

func (d clientDoor) read(ctx context.Context, reading wire.Reading) (client.Page, error) {
	return d.consumer.Read(ctx, d.feed, reading)
}

func (d clientDoor) follow(ctx context.Context, into *tally) error {
	for n, err := range d.consumer.Tail(ctx, d.feed, wire.Reading{Limit: pageSize}) {
		if err != nil {
			return err
		}
		into.note(0, n.ID)
	}
	return nil
}

func (d clientDoor) close() {
	d.owner.Close()
	d.consumer.Close()
}
