package wire

import "strings"

// Format is how a payload on the service bus is written.
type Format string

// The formats.
const (
	JSON   Format = "json"
	XML    Format = "xml"
	RDFXML Format = "rdfxml"
)

// NewService registers a party's service.
type NewService struct {
	Name string `json:"name" doc:"Letters, digits, - and _."`
	ServiceTerms
}

// ServiceTerms is what the owner of a service may change.
type ServiceTerms struct {
	Description string            `json:"description,omitzero"`
	Formats     []Format          `json:"formats,omitzero" doc:"Of json, xml and rdfxml; json unless given. The first is for calls that name none."`
	Operations  []QueuedOperation `json:"operations,omitzero"`
	Allowed     []string          `json:"allowed,omitzero" doc:"The parties that may see and call it, beside its owner."`
}

// QueuedOperation is an operation, and which of its service's queues it is on.
type QueuedOperation struct {
	Name  string `json:"name"`
	Queue string `json:"queue,omitzero" doc:"A name of letters, digits, - and _; the operation's own unless given."`
}

// Move gives an operation another queue.
type Move struct {
	Queue string `json:"queue" doc:"A name of letters, digits, - and _."`
}

// Service is a service as one party sees it.
type Service struct {
	Name        string             `json:"name"`
	Owner       string             `json:"owner,omitzero" doc:"Absent for the router's own services."`
	Description string             `json:"description,omitzero"`
	Formats     []Format           `json:"formats"`
	Operations  []ServiceOperation `json:"operations"`
	Allowed     []string           `json:"allowed,omitzero" doc:"Shown to the owner."`
}

// ServiceSummary is all that an operator is told of a party's service.
type ServiceSummary struct {
	Name  string `json:"name"`
	Owner string `json:"owner"`
	Live  bool   `json:"live" doc:"An instance listens for one of its operations."`
}

// ServiceOperation is something that a service can be asked to do.
type ServiceOperation struct {
	Name  string `json:"name"`
	URI   string `json:"operation" doc:"The value of a call's operation header."`
	Queue string `json:"queue" doc:"The NATS subject to send a call to."`
	Live  bool   `json:"live" doc:"An instance listens."`

	ServedOn string `json:"servedOn,omitzero" doc:"Shown to the owner: the subject that instances subscribe to."`

	Summary    string   `json:"summary,omitzero"`
	Route      string   `json:"route,omitzero" doc:"The HTTP call that takes the same body and gives the same answer."`
	Parameters []string `json:"parameters,omitzero" doc:"Those of the route's path and query."`
}

// The subjects of the service bus, in each party's own account.
const (
	ControlQueue = "controlQueue"
	RouterQueues = "bdi.router."
	CallQueues   = "bdi.call."

	// Instances is the queue group of a service's instances, and the default of
	// NATS's own service libraries.
	Instances = "q"
)

// The headers of a call, which are matched in any case.
const (
	CorrelationHeader    = "correlationId"
	OperationHeader      = "operation"
	CallbackHeader       = "callbackQueue"
	RequestFormatHeader  = "requestPayloadFormat"
	ResponseFormatHeader = "responsePayload"
	TimeoutHeader        = "Bdi-Timeout"

	// CallerHeader tells an instance which party calls. Only the router sets it.
	CallerHeader = "Bdi-Caller"

	// MovedHeader is on the refusal of a call that went to an operation's former
	// queue, and so reached no instance. It gives the present one.
	MovedHeader = "Bdi-Moved"
)

// RouterOperation is the URI of an operation of one of the router's services.
func RouterOperation(service, operation string) string {
	return "urn:bdi:router:" + service + ":" + operation
}

// PartyOperation is the URI of an operation of a party's service.
func PartyOperation(owner, service, operation string) string {
	return "urn:bdi:service:" + owner + ":" + service + ":" + operation
}

// CallQueue is the subject on which callers reach a service's queue. The owner's
// dots become slashes, which no party id has, so that it is one token.
func CallQueue(owner, service, queue string) string {
	return CallQueues + strings.ReplaceAll(owner, ".", "/") + "." + service + "." + queue
}

// SplitCallQueue undoes CallQueue. All is empty if the subject is none of its results.
func SplitCallQueue(subject string) (owner, service, queue string) {
	tokens := strings.Split(strings.TrimPrefix(subject, CallQueues), ".")
	if len(tokens) != 3 {
		return "", "", ""
	}
	return strings.ReplaceAll(tokens[0], "/", "."), tokens[1], tokens[2]
}

// ServeQueue is the subject on which the router hands a queue's calls to the
// owner's instances. Nothing else is under its prefix, so whatever the names
// are, a call cannot arrive as anything but a call.
func ServeQueue(service, queue string) string { return "bdi.serve." + service + "." + queue }
