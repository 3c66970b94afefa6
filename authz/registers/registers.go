// Package registers asks an association's registers about parties: the
// Association Register, each owner's Authorization Register, and look-ups.
//
// An answer counts only once it is verified, and is then remembered briefly,
// never past its own validity. Callers with the same question share one call.
// The reason for a failure is in fixed words, which name at most a host.
// Everything here is safe for concurrent use.
package registers

import (
	"context"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz/egress"
)

// Question is a consumer's request, as far as registers need to know it.
type Question struct {
	Owner, Consumer, Channel string

	// Fence is the depth of the nearest isolated channel at or above Channel.
	// A delegation on a channel above that one does not reach it.
	Fence int
}

// Config is what Registers need.
type Config struct {
	Settings

	// Guard dials the URLs that a register names, and OperatorsGuard those in the settings.
	Guard, OperatorsGuard *egress.Guard

	Spent Ledger
	Now   func() time.Time

	// Failed is told of each entry in Facts.Unavailable.
	Failed func(register, rule string)
}

// Registers are those that the operator has configured.
type Registers struct {
	config      Config
	caller      *caller
	association *association   // nil without an Association Register
	delegations *authorization // likewise
	lookups     []*lookup
}

// New checks the settings and reads the files that they name. It calls no register.
func New(config Config) (*Registers, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	identity, err := config.identity()
	if err != nil {
		return nil, err
	}
	r := &Registers{config: config, caller: newCaller(config, identity)}
	if config.AssociationURL != "" {
		if r.association, err = newAssociation(r.caller); err != nil {
			return nil, err
		}
		r.delegations = newAuthorization(r.association)
	}
	for _, settings := range config.Lookups {
		l, err := newLookup(settings, r.caller)
		if err != nil {
			return nil, err
		}
		r.lookups = append(r.lookups, l)
	}
	return r, nil
}

// Close ends the calls under way and waits for them.
func (r *Registers) Close() { r.caller.close() }

// OwnStanding asks the Association Register, which must be configured, about
// the router itself. That takes a login, and an answer that verifies.
func (r *Registers) OwnStanding(ctx context.Context) (*wire.Association, error) {
	return r.association.standing(ctx, r.config.ISHAREParty)
}

// Facts asks every register at once. It returns nil if r is nil.
func (r *Registers) Facts(ctx context.Context, q Question) *wire.Facts {
	if r == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, r.config.RegisterTimeout)
	defer cancel()

	facts := &wire.Facts{CheckedAt: r.config.Now()}
	var asking sync.WaitGroup
	var associationErr, authorizationErr error
	if r.association != nil {
		asking.Go(func() { facts.Association, associationErr = r.association.standing(ctx, q.Consumer) })
		asking.Go(func() { facts.Authorization, authorizationErr = r.delegations.ask(ctx, q) })
	}
	answers, errs := make([]jsontext.Value, len(r.lookups)), make([]error, len(r.lookups))
	for n, l := range r.lookups {
		asking.Go(func() { answers[n], errs[n] = l.ask(ctx, q) })
	}
	asking.Wait()

	r.noteFailure(facts, wire.AssociationRegister, associationErr)
	r.noteFailure(facts, wire.AuthorizationRegister, authorizationErr)
	for n, l := range r.lookups {
		if r.noteFailure(facts, l.Name, errs[n]); errs[n] == nil {
			put(&facts.Lookups, l.Name, answers[n])
		}
	}
	return facts
}

func (r *Registers) noteFailure(facts *wire.Facts, register string, err error) {
	if err != nil {
		put(&facts.Unavailable, register, err.Error())
		r.config.Failed(register, err.Error())
	}
}

// put leaves a map nil until it has an entry, so that JSON leaves it out.
func put[V any](m *map[string]V, key string, value V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[key] = value
}
