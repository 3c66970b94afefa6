package api

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go/micro"

	"github.com/bdi-router/bdi-router/api/internal/asyncapi"
	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/epcis/notification"
	"github.com/bdi-router/bdi-router/subscriptions"
)

var overNATS = []string{"nats", "websocket"}

// describeAsync returns the NATS subjects and the webhooks as an AsyncAPI document.
func (t *Table) describeAsync() (jsontext.Value, error) {
	servers, err := t.asyncServers()
	if err != nil {
		return nil, err
	}
	m := messages{newSchemas()}
	exchanges := slices.Concat(m.pushes(), m.relays(), []asyncapi.Exchange{m.publishing(t.Find(Publish)), m.jobRequests(t)})
	for _, u := range t.UseCases {
		if _, op := u.AsOperation(); u.OnBus() {
			exchanges = append(exchanges, m.call(u.Name, op.Queue, u))
		}
	}
	exchanges = append(exchanges, m.call("control", wire.ControlQueue, t.Find(ListServices)))
	return asyncapi.Write(about, servers, exchanges, m.schemas)
}

func (t *Table) asyncServers() (map[string]asyncapi.Server, error) {
	public, badPublic := url.Parse(t.URL)
	own, badOwn := url.Parse(t.NATSURL)
	if err := cmp.Or(badPublic, badOwn); err != nil {
		return nil, err
	}
	token := []asyncapi.SecurityScheme{{Type: "apiKey", In: "password", Description: "The party's access token, as the NATS auth_token."}}
	return map[string]asyncapi.Server{
		"nats": {
			Protocol: "nats", Host: strings.TrimSuffix(public.Host, ":"+public.Port()) + ":{port}", Security: token,
			Description: "NATS over TCP. Each party has all subjects to itself.",
			Variables:   map[string]asyncapi.Parameter{"port": {Default: own.Port(), Description: "A proxy in front may use another."}},
		},
		"websocket": {
			Protocol: strings.Replace(public.Scheme, "http", "ws", 1), Host: public.Host, Pathname: public.Path, Security: token,
			Description: "The same NATS, over WebSocket.",
		},
		"sink": {
			Protocol: "https", Host: "{host}", Description: "A consumer's own server.",
			Variables: map[string]asyncapi.Parameter{"host": {Description: "That of the subscription's sink.url."}},
		},
	}, nil
}

// messages describes what is exchanged, and collects the schemas of that.
type messages struct{ schemas huma.Registry }

// headers are descriptions by name.
type headers map[string]string

func (h headers) with(more headers) headers {
	all := maps.Clone(h)
	maps.Copy(all, more)
	return all
}

func (h headers) schema(required ...string) *huma.Schema {
	s := &huma.Schema{Type: huma.TypeObject, Properties: map[string]*huma.Schema{}, Required: required}
	for name, description := range h {
		s.Properties[name] = &huma.Schema{Type: huma.TypeString, Description: description}
	}
	return s
}

var (
	relayedHeaders = headers{
		wire.OperationHeader:      "The operation's URI.",
		wire.CorrelationHeader:    "Repeated in the answer.",
		wire.RequestFormatHeader:  "The payload's format.",
		wire.ResponseFormatHeader: "The format wanted back.",
		wire.TimeoutHeader:        "Such as 500ms.",
	}
	callHeaders  = relayedHeaders.with(headers{wire.CallbackHeader: "Gets the answer in place of the reply subject."})
	errorHeaders = headers{micro.ErrorHeader: "The cause.", micro.ErrorCodeHeader: "The HTTP status."}
)

func (m messages) of(t reflect.Type, name string) asyncapi.Message {
	switch t {
	case nil:
		return asyncapi.Message{Name: name}
	case reflect.TypeFor[Download]():
		return asyncapi.Message{Name: name, Summary: "A file, whose type is in the header Content-Type."}
	}
	return asyncapi.Message{Name: name, ContentType: "application/json", Payload: m.schemas.Schema(t, true, name)}
}

// request is a use case's, with the headers of its door beside its own.
func (m messages) request(name string, u *UseCase, door headers, required ...string) asyncapi.Message {
	message, own := asyncapi.Message{Name: name}, headers{}
	switch {
	case u.Input.Raw():
		message.Summary, own = eventForms, maps.Clone(publishHeaders)
	case u.Input.Form():
		message = m.of(reflect.TypeFor[map[string]string](), name)
	case u.Input.Body != nil:
		message = m.of(u.Input.Body.Type, name)
	}
	for _, p := range u.Input.Params {
		if p.In == Header {
			own[p.Name] = p.Field.Tag.Get("doc")
		}
	}
	message.Headers = own.with(door).schema(required...)
	return message
}

func (m messages) refusal() asyncapi.Message {
	refusal := m.of(reflect.TypeFor[problem.Problem](), "refusal")
	refusal.Headers = errorHeaders.schema(micro.ErrorHeader, micro.ErrorCodeHeader)
	return refusal
}

func (m messages) answer(u *UseCase) asyncapi.Message { return m.of(u.Output, u.Name+".answer") }

// call is a use case on the service bus.
func (m messages) call(name, subject string, u *UseCase) asyncapi.Exchange {
	parameters := headers{}
	for _, p := range u.Input.Params {
		if p.In == Path || p.In == Query {
			parameters[http.CanonicalHeaderKey("Bdi-"+p.Name)] = cmp.Or(p.Field.Tag.Get("doc"), "The route's "+p.Name+".")
		}
	}
	return asyncapi.Exchange{
		Name: name, Action: asyncapi.Receive, Servers: overNATS, Address: subject, Summary: u.Summary, Description: "As `" + u.Route + "`.",
		Messages: []asyncapi.Message{m.request(u.Name, u, callHeaders.with(parameters))},
		Replies:  []asyncapi.Message{m.answer(u), m.refusal()},
	}
}

func (m messages) publishing(u *UseCase) asyncapi.Exchange {
	return asyncapi.Exchange{
		Name: "publish", Action: asyncapi.Receive, Servers: overNATS, Summary: u.Summary,
		Description: "One connection's publishes are stored in the order of sending. Only an answer means that one is on disk.",
		Address:     wire.PublishSubjects + "{channel}",
		Parameters:  map[string]asyncapi.Parameter{"channel": {Description: "The channel's name, with its dots."}},
		Messages:    []asyncapi.Message{m.request("events", u, headers{wire.OwnerHeader: "The channel's owner, if that is another party."})},
		Replies:     []asyncapi.Message{m.answer(u), m.refusal()},
	}
}

func (m messages) jobRequests(t *Table) asyncapi.Exchange {
	e := asyncapi.Exchange{
		Name: "jobRequest", Action: asyncapi.Receive, Servers: overNATS, Address: wire.JobSubject,
		Summary: "Make or delete a job", Replies: []asyncapi.Message{m.refusal()},
	}
	for _, r := range JobRequests {
		u := t.Find(r.UseCase)
		message := m.request(r.Kind, u, headers{"Label": "The kind of request."}, "Label")
		message.Headers.Properties["Label"].Enum = []any{r.Kind}
		if r.Param != "" {
			message.ContentType, message.Payload = "text/plain", &huma.Schema{Type: huma.TypeString, Description: "The job's " + r.Param + "."}
		}
		e.Messages, e.Replies = append(e.Messages, message), append(e.Replies, m.answer(u))
	}
	return e
}

// pushes are the ways by which notifications reach a consumer.
func (m messages) pushes() []asyncapi.Exchange {
	const single, batch = "application/cloudevents+json", "application/cloudevents-batch+json"
	one := m.schemas.Schema(reflect.TypeFor[notification.Notification](), true, "")
	traced := headers{"traceparent": publishHeaders["traceparent"]}
	signed := traced.with(headers{
		"webhook-id":        "The same for each attempt.",
		"webhook-timestamp": "The time of this attempt, in Unix seconds.",
		"webhook-signature": "As in Standard Webhooks: one for each secret in force.",
	}).schema("webhook-id", "webhook-timestamp", "webhook-signature")
	callback := traced.with(headers{"Label": "The job's CallbackPath.", "Job-Id": "The job's Id.", "Message-Id": "The same for each attempt."})
	acknowledgement := []asyncapi.Message{{
		Name: "acknowledgement", Summary: "Any reply. One with an error header asks for a retry.", Headers: errorHeaders.schema(),
	}}
	return []asyncapi.Exchange{{
		Name: "webhook", Action: asyncapi.Send, Servers: []string{"sink"}, Summary: "Push to a webhook, at least once",
		Description: "A POST to the subscription's sink.url, which any 2xx acknowledges.",
		Messages: []asyncapi.Message{
			{Name: "signedNotification", ContentType: single, Headers: signed, Payload: one},
			{Name: "signedBatch", ContentType: batch, Headers: signed, Payload: &huma.Schema{Type: huma.TypeArray, Items: one}},
		},
	}, {
		Name: "notify", Action: asyncapi.Send, Servers: overNATS, Summary: "Push to a nats sink, at least once unless its ack is false",
		Address:    subscriptions.PushSubject("{subscription}"),
		Parameters: map[string]asyncapi.Parameter{"subscription": {Description: "The subscription's id."}},
		Messages:   []asyncapi.Message{{Name: "notification", ContentType: single, Headers: traced.schema(), Payload: one}},
		Replies:    acknowledgement,
	}, {
		Name: "jobCallback", Action: asyncapi.Send, Servers: overNATS, Summary: "Tell that a job has fired, if it was requested on " + wire.JobSubject,
		Address:    wire.JobSubject + ".{path}",
		Parameters: map[string]asyncapi.Parameter{"path": {Description: "The job's CallbackPath, percent-encoded where a subject needs that."}},
		Messages:   []asyncapi.Message{{Name: "firing", Summary: "The job's Content.", Headers: callback.schema("Label", "Job-Id", "Message-Id")}},
		Replies:    acknowledgement,
	}}
}

// relays are the two sides of a call to a party's service.
func (m messages) relays() []asyncapi.Exchange {
	const opaque = "Whatever the service defines; the router passes it on unread."
	service, queue := asyncapi.Parameter{Description: "The service's name."}, asyncapi.Parameter{Description: "The operation's queue."}
	answer := asyncapi.Message{Name: "serviceAnswer", Summary: opaque, Headers: errorHeaders.schema()}
	relayed := relayedHeaders.with(headers{wire.CallerHeader: "The party that calls."})
	return []asyncapi.Exchange{{
		Name: "call", Action: asyncapi.Receive, Servers: overNATS, Summary: "Call a party's service",
		Address: wire.CallQueue("{owner}", "{service}", "{queue}"),
		Parameters: map[string]asyncapi.Parameter{
			"owner": {Description: "The party's id, with a slash for each dot."}, "service": service, "queue": queue,
		},
		Messages: []asyncapi.Message{{Name: "serviceCall", Summary: opaque, Headers: callHeaders.schema()}},
		Replies:  []asyncapi.Message{answer, m.refusal()},
	}, {
		Name: "serve", Action: asyncapi.Send, Servers: overNATS, Summary: "Hand a call to an instance in the queue group " + wire.Instances,
		Address:    wire.ServeQueue("{service}", "{queue}"),
		Parameters: map[string]asyncapi.Parameter{"service": service, "queue": queue},
		Messages:   []asyncapi.Message{{Name: "relayedCall", Summary: opaque, Headers: relayed.schema(wire.CallerHeader)}},
		Replies:    []asyncapi.Message{answer},
	}}
}
