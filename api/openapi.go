package api

import (
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/epcis/notification"
	"github.com/bdi-router/bdi-router/subscriptions"
)

type anyJSON struct{}

func (anyJSON) Schema(huma.Registry) *huma.Schema { return &huma.Schema{} }

type identifierSchema struct{}

func (identifierSchema) Schema(r huma.Registry) *huma.Schema {
	type Window wire.Identifier
	return &huma.Schema{OneOf: []*huma.Schema{{Type: huma.TypeString}, r.Schema(reflect.TypeFor[Window](), true, "")}}
}

type ruleSourceSchema struct{}

func (ruleSourceSchema) Schema(r huma.Registry) *huma.Schema {
	type SourceObject wire.RuleSource
	return &huma.Schema{OneOf: []*huma.Schema{{Type: huma.TypeString}, r.Schema(reflect.TypeFor[SourceObject](), true, "")}}
}

// schemaName keeps a rule's destination apart from an event's.
func schemaName(t reflect.Type, hint string) string {
	if t == reflect.TypeFor[wire.Destination]() {
		return "RuleDestination"
	}
	return huma.DefaultSchemaNamer(t, hint)
}

// What the OpenAPI and AsyncAPI descriptions both say.
var (
	about = &huma.Info{Title: "bdi-router", Version: "1", Description: "An event router for logistics."}

	publishHeaders = headers{
		"Idempotency-Key": "A request with the same key is a repeat.",
		"Label":           "The label of events that have none.",
		"Link":            `The link of events that have none, as <URL>; rel="source".`,
		"traceparent":     "The publisher's W3C trace context.",
	}
)

const eventForms = "EPCIS in JSON or XML, DCSA, CloudEvents or the plain object; one or many."

func newSchemas() huma.Registry {
	schemas := huma.NewMapRegistry("#/components/schemas/", schemaName)
	schemas.RegisterTypeAlias(reflect.TypeFor[subscriptions.View](), reflect.TypeFor[notification.Notification]())
	schemas.RegisterTypeAlias(reflect.TypeFor[wire.Patch[wire.Settings]](), reflect.TypeFor[wire.Settings]())
	schemas.RegisterTypeAlias(reflect.TypeFor[wire.Patch[wire.ServiceTerms]](), reflect.TypeFor[wire.ServiceTerms]())
	schemas.RegisterTypeAlias(reflect.TypeFor[wire.Identifier](), reflect.TypeFor[identifierSchema]())
	schemas.RegisterTypeAlias(reflect.TypeFor[wire.RuleSource](), reflect.TypeFor[ruleSourceSchema]())
	schemas.RegisterTypeAlias(reflect.TypeFor[jsontext.Value](), reflect.TypeFor[anyJSON]())
	return schemas
}

// describe returns the table as an OpenAPI 3.1 document.
func (t *Table) describe() (jsontext.Value, error) {
	schemas := newSchemas()
	document := &huma.OpenAPI{
		OpenAPI: "3.1.0",
		Info:    about,
		Servers: []*huma.Server{{URL: t.URL}},
		Components: &huma.Components{
			Schemas:         schemas,
			SecuritySchemes: map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer", BearerFormat: "JWT"}},
		},
	}
	for _, u := range t.UseCases {
		document.AddOperation(u.operation(schemas))
	}
	return document.MarshalJSON()
}

func (u *UseCase) operation(schemas huma.Registry) *huma.Operation {
	content := func(mediaType string, t reflect.Type) map[string]*huma.MediaType {
		return map[string]*huma.MediaType{mediaType: {Schema: schemas.Schema(t, true, u.Name)}}
	}
	group, _, _ := strings.Cut(u.Name, ".")
	success := &huma.Response{Description: http.StatusText(u.Status)}
	op := &huma.Operation{OperationID: u.Name, Summary: u.Summary, Tags: []string{group}, Responses: map[string]*huma.Response{
		strconv.Itoa(u.Status): success,
		"default":              {Description: "A refusal or failure", Content: content("application/problem+json", reflect.TypeFor[problem.Problem]())},
	}}
	op.Method, op.Path, _ = strings.Cut(u.Route, " ")
	if u.Who != Anyone {
		op.Security = []map[string][]string{{"token": {}}}
	}
	for _, p := range u.Input.Params {
		if p.In == Peer {
			continue
		}
		op.Parameters = append(op.Parameters, &huma.Param{
			Name: p.Name, In: string(p.In), Required: p.In == Path, Schema: huma.SchemaFromField(schemas, p.Field, p.Name),
		})
	}
	switch {
	case u.Input.Raw():
		op.RequestBody = &huma.RequestBody{
			Required: true, Description: eventForms,
			Content: map[string]*huma.MediaType{"application/json": {Schema: &huma.Schema{}}, "*/*": {}},
		}
		for _, name := range slices.Sorted(maps.Keys(publishHeaders)) {
			op.Parameters = append(op.Parameters, &huma.Param{
				Name: name, In: string(Header), Description: publishHeaders[name], Schema: &huma.Schema{Type: huma.TypeString},
			})
		}
	case u.Input.Form():
		op.RequestBody = &huma.RequestBody{Content: content("application/x-www-form-urlencoded", reflect.TypeFor[map[string]string]())}
	case u.Input.Body != nil:
		op.RequestBody = &huma.RequestBody{Content: content("application/json", u.Input.Body.Type)}
	}
	if u.Output == reflect.TypeFor[Download]() {
		success.Content = map[string]*huma.MediaType{"*/*": {}}
	} else if u.Output != nil {
		success.Content = content("application/json", u.Output)
	}
	if u.Streams() {
		success.Content["text/event-stream"] = &huma.MediaType{}
	}
	return op
}
