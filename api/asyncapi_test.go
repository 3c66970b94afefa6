package api_test

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/router/routertest"
)

const patience = 30 * time.Second

type schema struct {
	Ref        string            `json:"$ref"`
	Properties map[string]schema `json:"properties"`
	Required   []string          `json:"required"`
	Items      *schema           `json:"items"`
}

type description struct {
	Version string `json:"asyncapi"`
	Servers map[string]struct {
		Protocol, Host string
		Variables      map[string]struct{ Default string }
	}
	Channels map[string]struct {
		Address  string
		Messages map[string]schema
	}
	Components struct {
		Schemas  map[string]schema
		Messages map[string]struct {
			ContentType      string
			Headers, Payload schema
		}
	}
}

// described is a router, its description, and a party connected as that says.
type described struct {
	description
	t     *testing.T
	text  []byte
	party *routertest.Party
	conn  *nats.Conn
}

func describe(t *testing.T) *described {
	t.Parallel()
	r := routertest.Start(t)
	d := &described{t: t, party: r.Party("EU.EORI.NL000000001")}
	d.text = (&routertest.Party{T: t, URL: r.URL}).Call("GET /asyncapi.json", "").Must(http.StatusOK).Body
	d.must(json.Unmarshal(d.text, &d.description, json.MatchCaseInsensitiveNames(true)))
	d.conn = d.connect("nats")
	return d
}

func (d *described) must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

func (d *described) connect(name string) *nats.Conn {
	server := d.Servers[name]
	conn, err := nats.Connect(server.Protocol+"://"+strings.Replace(server.Host, "{port}", server.Variables["port"].Default, 1), nats.Token(d.party.Token))
	d.must(err)
	d.t.Cleanup(conn.Close)
	return conn
}

// subject fills in a channel's parameters, which come in pairs of name and value.
func (d *described) subject(channel string, parameters ...string) string {
	return strings.NewReplacer(parameters...).Replace(d.Channels[channel].Address)
}

func (d *described) request(subject, body string, header nats.Header) *nats.Msg {
	d.t.Helper()
	reply, err := d.conn.RequestMsg(&nats.Msg{Subject: subject, Data: []byte(body), Header: header}, patience)
	d.must(err)
	return reply
}

// listen subscribes, and returns the function that waits for a message and acknowledges it.
func (d *described) listen(subject string) func() *nats.Msg {
	sub, err := d.conn.QueueSubscribeSync(subject, wire.Instances)
	d.must(err)
	d.must(d.conn.Flush())
	return func() *nats.Msg {
		msg, err := sub.NextMsg(patience)
		d.must(err)
		d.must(msg.Respond(nil))
		return msg
	}
}

// fits checks a real message against the one that a channel describes.
func (d *described) fits(channel, name string, header interface{ Get(string) string }, body []byte) {
	d.t.Helper()
	message := d.Components.Messages[name]
	if _, has := d.Channels[channel].Messages[name]; !has {
		d.t.Fatalf("channel %s has no message %s", channel, name)
	}
	if got := header.Get("Content-Type"); got != "" && got != message.ContentType {
		d.t.Errorf("%s comes as %s, not %s", name, got, message.ContentType)
	}
	for _, required := range message.Headers.Required {
		if header.Get(required) == "" {
			d.t.Errorf("%s lacks the header %s", name, required)
		}
	}
	if message.ContentType != "" {
		d.holds(name, message.Payload, body)
	}
}

// holds checks that a value has the members that its schema requires, and no others.
func (d *described) holds(path string, s schema, value jsontext.Value) {
	if s.Ref != "" {
		s = d.Components.Schemas[strings.TrimPrefix(s.Ref, "#/components/schemas/")]
	}
	if s.Items != nil || value.Kind() == '[' {
		var items []jsontext.Value
		d.must(json.Unmarshal(value, &items))
		d.holds(path+"[0]", *s.Items, items[0])
	} else if s.Properties != nil || value.Kind() == '{' {
		var members map[string]jsontext.Value
		d.must(json.Unmarshal(value, &members))
		if slices.ContainsFunc(s.Required, func(name string) bool { return members[name] == nil }) {
			d.t.Errorf("%s is %s, and must have %v", path, value, s.Required)
		}
		for name, member := range members {
			if property, known := s.Properties[name]; known {
				d.holds(path+"."+name, property, member)
			} else {
				d.t.Errorf("%s.%s is not described", path, name)
			}
		}
	}
}

func TestAsyncAPIHasEveryQueueOfTheRegistry(t *testing.T) {
	d := describe(t)
	reply, err := d.connect("websocket").Request(d.subject("control"), nil, patience)
	d.must(err)
	var registry wire.List[wire.Service]
	d.must(json.Unmarshal(reply.Data, &registry))
	var listed, found []string
	for _, service := range registry.Items {
		for _, op := range service.Operations {
			listed = append(listed, op.Queue)
		}
	}
	for _, channel := range d.Channels {
		if strings.HasPrefix(channel.Address, wire.RouterQueues) {
			found = append(found, channel.Address)
		}
	}
	slices.Sort(listed)
	if slices.Sort(found); d.Version != "3.0.0" || len(found) < 50 || !slices.Equal(found, listed) {
		t.Errorf("version %s describes %v, and the registry has %v", d.Version, found, listed)
	}
	approve := d.Components.Messages["subscriptions.approve"]
	if _, has := approve.Headers.Properties["Bdi-Id"]; !has || approve.Payload.Ref != "#/components/schemas/Terms" {
		t.Errorf("an approval is %+v", approve)
	}
}

func TestAsyncAPIRefersToNothingThatItLacks(t *testing.T) {
	d := describe(t)
	var whole any
	d.must(json.Unmarshal(d.text, &whole))
	references := regexp.MustCompile(`"\$ref":"#/([^"]*)"`).FindAllSubmatch(d.text, -1)
	for _, reference := range references {
		at := whole
		for name := range strings.SplitSeq(string(reference[1]), "/") {
			object, _ := at.(map[string]any)
			at = object[name]
		}
		if at == nil {
			t.Errorf("there is no %s", reference[1])
		}
	}
	if len(references) < len(d.Channels) {
		t.Errorf("found only %d references", len(references))
	}
}

func TestAsyncAPIDescribesPublishesAndPushes(t *testing.T) {
	d := describe(t)
	single, batch := routertest.NewSink(t), routertest.NewSink(t)
	d.party.Channel("container")
	d.party.Subscribe(d.party, "container", single.JSON())
	d.party.Subscribe(d.party, "container", batch.JSON(`"batch":10`))
	pushed := d.listen(d.subject("notify", "{subscription}", d.party.Subscribe(d.party, "container", `{"type":"nats"}`).ID))

	publish := d.subject("publish", "{channel}", "container")
	reply := d.request(publish, routertest.Event("unloading", "CSQU3054383"), nil)
	d.fits("publish.reply", "notifications.publish.answer", reply.Header, reply.Data)
	reply = d.request(publish, "{", nil)
	d.fits("publish.reply", "refusal", reply.Header, reply.Data)
	push := pushed()
	d.fits("notify", "notification", push.Header, push.Data)
	for name, sink := range map[string]*routertest.Sink{"signedNotification": single, "signedBatch": batch} {
		sink.Await(1)
		d.fits("webhook", name, sink.Attempts()[0].Request.Header, sink.Attempts()[0].Body)
	}
}

func TestAsyncAPIDescribesJobsAndCalls(t *testing.T) {
	d := describe(t)
	fired := d.listen(d.subject("jobCallback", "{path}", "remind"))
	reply := d.request(d.subject("jobRequest"), `{"Id":"1","Name":"a","DueDateUTC":"2020-01-01T00:00:00","CallbackPath":"remind"}`, nats.Header{"Label": {"CreateJob"}})
	d.fits("jobRequest.reply", "jobs.create.answer", reply.Header, reply.Data)
	firing := fired()
	d.fits("jobCallback", "firing", firing.Header, firing.Data)

	d.party.Call("POST /v1/services", `{"name":"tracking","operations":[{"name":"eta"}]}`).Must(http.StatusCreated)
	queue := []string{"{owner}", "EU/EORI/NL000000001", "{service}", "tracking", "{queue}", "eta"}
	served := d.listen(d.subject("serve", queue...))
	d.must(d.conn.PublishRequest(d.subject("call", queue...), "answers", []byte("{}")))
	call := served()
	d.fits("serve", "relayedCall", call.Header, call.Data)
}
