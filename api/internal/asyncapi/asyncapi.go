// Package asyncapi writes AsyncAPI 3.0 documents, as far as the router needs
// them. The same exchanges always give the same bytes.
package asyncapi

import (
	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Action is what the router does with an exchange's messages.
type Action string

// The actions.
const (
	Send    Action = "send"
	Receive Action = "receive"
)

// Exchange is a channel with its one operation.
type Exchange struct {
	Name        string
	Action      Action
	Summary     string
	Description string
	Servers     []string

	Address    string // empty if it is not known beforehand
	Parameters map[string]Parameter

	Messages, Replies []Message
}

// Parameter is a variable in an address or a host.
type Parameter struct {
	Description string `json:"description"`
	Default     string `json:"default,omitzero"`
}

// Message is one kind of message. Its name stands for it in the whole document.
type Message struct {
	Name        string       `json:"name"`
	Summary     string       `json:"summary,omitzero"`
	ContentType string       `json:"contentType,omitzero"`
	Headers     *huma.Schema `json:"headers,omitzero"`
	Payload     *huma.Schema `json:"payload,omitzero"`
}

// Server is where exchanges take place.
type Server struct {
	Host        string               `json:"host"`
	Protocol    string               `json:"protocol"`
	Pathname    string               `json:"pathname,omitzero"`
	Description string               `json:"description"`
	Variables   map[string]Parameter `json:"variables,omitzero"`
	Security    []SecurityScheme     `json:"security,omitzero"`
}

// SecurityScheme is a way to log in.
type SecurityScheme struct {
	Type        string `json:"type"`
	In          string `json:"in"`
	Description string `json:"description"`
}

type reference struct {
	To string `json:"$ref"`
}

type channel struct {
	Address    *string              `json:"address"`
	Servers    []reference          `json:"servers"`
	Parameters map[string]Parameter `json:"parameters,omitzero"`
	Messages   map[string]reference `json:"messages"`
}

// traffic is some of a channel's messages.
type traffic struct {
	Channel  reference   `json:"channel"`
	Messages []reference `json:"messages"`
}

type operation struct {
	Action      Action `json:"action"`
	Summary     string `json:"summary"`
	Description string `json:"description,omitzero"`
	traffic
	Reply traffic `json:"reply,omitzero"`
}

type document struct {
	Version    string               `json:"asyncapi"`
	Info       *huma.Info           `json:"info"`
	Servers    map[string]Server    `json:"servers"`
	Channels   map[string]channel   `json:"channels"`
	Operations map[string]operation `json:"operations"`
	Components struct {
		Messages map[string]Message      `json:"messages"`
		Schemas  map[string]*huma.Schema `json:"schemas"`
	} `json:"components"`
}

// Write returns the document. The schemas are those under #/components/schemas.
func Write(info *huma.Info, servers map[string]Server, exchanges []Exchange, schemas huma.Registry) (jsontext.Value, error) {
	d := document{Version: "3.0.0", Info: info, Servers: servers, Channels: map[string]channel{}, Operations: map[string]operation{}}
	d.Components.Messages, d.Components.Schemas = map[string]Message{}, schemas.Map()
	for _, e := range exchanges {
		var on []reference
		for _, name := range e.Servers {
			on = append(on, reference{"#/servers/" + name})
		}
		c := channel{Servers: on, Parameters: e.Parameters}
		if e.Address != "" {
			c.Address = &e.Address
		}
		op := operation{Action: e.Action, Summary: e.Summary, Description: e.Description, traffic: d.add(e.Name, c, e.Messages)}
		if len(e.Replies) > 0 {
			op.Reply = d.add(e.Name+".reply", channel{Servers: on}, e.Replies)
		}
		d.Operations[e.Name] = op
	}
	return json.Marshal(d, json.Deterministic(true))
}

func (d *document) add(name string, c channel, messages []Message) traffic {
	t := traffic{Channel: reference{"#/channels/" + name}}
	c.Messages = map[string]reference{}
	for _, m := range messages {
		d.Components.Messages[m.Name], c.Messages[m.Name] = m, reference{"#/components/messages/" + m.Name}
		t.Messages = append(t.Messages, reference{t.Channel.To + "/messages/" + m.Name})
	}
	d.Channels[name] = c
	return t
}
