// Package bus keeps the services that parties register, and relays calls to them.
//
// A service is known to its owner and to the parties that the owner allows; to
// any other it does not exist. That is checked before a call is relayed and
// again before its reply is, so nothing comes back once the removal of a
// permission is answered. A call is relayed at most once, and no part of its
// payload or headers is stored or logged.
package bus

import (
	"iter"
	"slices"

	"github.com/nats-io/nats.go"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/router/audit"
	"github.com/bdi-router/bdi-router/router/broker"
	"github.com/bdi-router/bdi-router/router/registry"
)

// Config sets up a bus.
type Config struct {
	State    *broker.State
	Registry *registry.Registry
	Trail    *audit.Trail
	Rates    *authz.Rates

	// Reach returns a connection on which a party can be reached on a subject, or nil.
	Reach func(party, subject string) *nats.Conn
	// Listening reports whether a party has a subscriber on a subject.
	Listening func(party, subject string) bool

	MaxServices int // of one owner
}

// Bus holds the services. Create it before the state is loaded.
type Bus struct {
	config   Config
	services *broker.Table[service]
	owned    *broker.Grouping[service]
	owners   broker.Turns
}

// service is the stored form. Its terms have passed settle.
type service struct {
	Owner string `json:"owner"`
	Name  string `json:"name"`
	wire.ServiceTerms
}

func key(owner, name string) string { return owner + "/" + name }

func (s *service) allows(party string) bool {
	_, allowed := slices.BinarySearch(s.Allowed, party)
	return allowed
}

// New declares the table.
func New(config Config) *Bus {
	b := &Bus{config: config, services: broker.NewTable[service](config.State, "service")}
	b.owned = broker.GroupBy(b.services, func(s *service) string { return s.Owner })
	return b
}

// usable reports whether a party may see and call a service, which may be nil.
func (b *Bus) usable(s *service, party string) bool {
	if s == nil || b.config.Registry.Suspended(party) {
		return false
	}
	return party == s.Owner || s.allows(party) && !b.config.Registry.Suspended(s.Owner) && !b.config.Registry.Unconfirmed(s.Owner)
}

func (b *Bus) find(party, owner, name string) (*service, error) {
	if err := b.config.Registry.Current(); err != nil {
		return nil, err
	}
	if s := b.services.Get(key(owner, name)); b.usable(s, party) {
		return s, nil
	}
	return nil, unknown(owner, name)
}

func unknown(owner, name string) error {
	return problem.NotFound.New("%.200q has no service %.80q that you may use; %s and GET /v1/services list those", owner, name, wire.ControlQueue)
}

// Service returns a service that the caller may use.
func (b *Bus) Service(caller authz.Caller, owner, name string) (wire.Service, error) {
	s, err := b.find(caller.Party, owner, name)
	if err != nil {
		return wire.Service{}, err
	}
	return b.describe(s, caller.Party), nil
}

// Services yields those that the caller may use in order of key, from the key first.
func (b *Bus) Services(caller authz.Caller, first string) iter.Seq2[string, wire.Service] {
	return func(yield func(string, wire.Service) bool) {
		for key, s := range b.services.From(first) {
			if b.usable(s, caller.Party) && !yield(key, b.describe(s, caller.Party)) {
				return
			}
		}
	}
}

// Summaries is for operators. It lists every party's services, by owner and name.
func (b *Bus) Summaries(paging wire.Paging) wire.List[wire.ServiceSummary] {
	return wire.Page(paging, func(yield func(string, wire.ServiceSummary) bool) {
		for key, s := range b.services.From(paging.First()) {
			live := slices.ContainsFunc(s.Operations, func(p wire.QueuedOperation) bool {
				return b.config.Listening(s.Owner, wire.ServeQueue(s.Name, p.Queue))
			})
			if !yield(key, wire.ServiceSummary{Name: s.Name, Owner: s.Owner, Live: live}) {
				return
			}
		}
	})
}

func (b *Bus) describe(s *service, party string) wire.Service {
	d := wire.Service{Name: s.Name, Owner: s.Owner, Description: s.Description, Formats: s.Formats}
	if party == s.Owner {
		d.Allowed = s.Allowed
	}
	for _, p := range s.Operations {
		servedOn := wire.ServeQueue(s.Name, p.Queue)
		op := wire.ServiceOperation{
			Name: p.Name, URI: wire.PartyOperation(s.Owner, s.Name, p.Name), Queue: wire.CallQueue(s.Owner, s.Name, p.Queue),
			Live: b.config.Listening(s.Owner, servedOn),
		}
		if party == s.Owner {
			op.ServedOn = servedOn
		}
		d.Operations = append(d.Operations, op)
	}
	return d
}

// Owners lists the owner of each service that allows another party.
func (b *Bus) Owners() (owners []string) {
	for _, s := range b.services.From("") {
		if len(s.Allowed) > 0 {
			owners = append(owners, s.Owner)
		}
	}
	return owners
}

// Belongings names something that is kept under a party's id, or returns "".
func (b *Bus) Belongings(party string) string {
	if b.owned.Count(party) > 0 {
		return "services"
	}
	for _, s := range b.services.From("") {
		if s.allows(party) {
			return "permissions to call services"
		}
	}
	return ""
}
