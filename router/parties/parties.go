// Package parties is the operator's roll of parties: their client secrets,
// aliases, suspensions and revoked tokens.
//
// Each act is a change to a row of the registry's Parties, so it is in force
// when it is answered. It is recorded on the party's trail and the router's.
// A party need not have called the router for an act to apply to it.
package parties

import (
	"context"
	"log/slog"
	"maps"
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/router/audit"
	"github.com/bdi-router/bdi-router/router/broker"
	"github.com/bdi-router/bdi-router/router/due"
	"github.com/bdi-router/bdi-router/router/registry"
)

const maxReason = 2000 // bytes

// Config sets up a roll.
type Config struct {
	Registry *registry.Registry
	Verifier *authz.Verifier
	Trail    *audit.Trail
	Due      *due.Queue
	Log      *slog.Logger

	// HeedSuspension brings a party's subscriptions in step with its row.
	HeedSuspension func(ctx context.Context, party string) error

	// Belongings names something that is kept under a party's id, or returns "".
	Belongings func(party string) string
}

// Roll carries out the acts. Create it before the state is loaded.
type Roll struct {
	config Config
	rows   *broker.Table[registry.Party]
	agenda *due.Agenda

	complete chan struct{} // closed by TakeSecrets
}

// New returns a roll, which answers once TakeSecrets has returned.
func New(config Config) *Roll {
	r := &Roll{config: config, rows: config.Registry.Parties, agenda: due.NewAgenda(config.Due, config.Log), complete: make(chan struct{})}
	r.rows.Observe(func(id string, _, _ *registry.Party) { r.agenda.Plan(id, r.now()) })
	return r
}

func (r *Roll) now() time.Time { return r.config.Due.Now().UTC() }

// List returns a page of the parties. An alias appears under its party.
func (r *Roll) List(paging wire.Paging) wire.List[wire.Party] {
	<-r.complete
	return wire.Page(paging, func(yield func(string, wire.Party) bool) {
		for id, party := range r.rows.From(paging.First()) {
			if party.AliasOf == "" && id != r.config.Trail.Router && !yield(id, r.describe(party)) {
				return
			}
		}
	})
}

// Get returns a party.
func (r *Roll) Get(id string) (wire.Party, error) {
	<-r.complete
	party := r.rows.Get(id)
	if party == nil {
		return wire.Party{}, problem.NotFound.New("no party %.200q has called this router or been registered; list them with GET /v1/parties or `bdi-router party list`", id)
	}
	return r.describe(party), nil
}

func (r *Roll) describe(p *registry.Party) wire.Party {
	d := wire.Party{
		ID: p.ID, Suspended: p.Suspended, HasSecret: p.SecretHash != nil, CreatedAt: p.CreatedAt.UTC(),
		RevokedUpTo: p.RevokedUpTo, RevokedTokens: len(p.Revoked),
	}
	for _, alias := range r.config.Registry.Aliases.Rows(p.ID) {
		d.Aliases = append(d.Aliases, alias.ID)
	}
	return d
}

// Suspend refuses all of a party's credentials, and holds its subscriptions.
func (r *Roll) Suspend(ctx context.Context, caller authz.Caller, id, reason string) (wire.Party, error) {
	if err := Check(id, r.config.Trail.Router); err != nil {
		return wire.Party{}, err
	}
	if r.config.Registry.Canonical(id) == caller.Party {
		return wire.Party{}, problem.Conflict.New("you are %s yourself, and could not undo this; have another operator do it", caller.Party)
	}
	if len(reason) > maxReason {
		return wire.Party{}, problem.In("reason", "use at most %d bytes", maxReason)
	}
	return r.setSuspended(ctx, true, "party.suspended", wire.Notice{By: caller.Party, Party: id, Reason: reason})
}

// Reinstate undoes Suspend. Tokens that have not expired are good again.
func (r *Roll) Reinstate(ctx context.Context, caller authz.Caller, id string) (wire.Party, error) {
	if _, err := r.Get(id); err != nil {
		return wire.Party{}, err
	}
	return r.setSuspended(ctx, false, "party.reinstated", wire.Notice{By: caller.Party, Party: id})
}

func (r *Roll) setSuspended(ctx context.Context, suspended bool, label string, notice wire.Notice) (wire.Party, error) {
	changed, err := r.edit(ctx, notice.Party, func(p *registry.Party) (bool, error) {
		was := p.Suspended
		p.Suspended = suspended
		return was != suspended, nil
	})
	if err != nil {
		return wire.Party{}, err
	}
	if changed {
		r.record(ctx, label, notice)
	}
	if err := r.config.HeedSuspension(ctx, notice.Party); err != nil {
		return wire.Party{}, err
	}
	return r.Get(notice.Party)
}

// Check refuses an id that cannot be given a secret, an alias or a suspension
// on the router with this id.
func Check(id, router string) error {
	if id == router {
		return problem.Invalid.New("%s is the router's own id; give a party's", id)
	}
	return authz.CheckParty(id)
}

// edit changes a copy of a party's row, which it makes if there is none.
func (r *Roll) edit(ctx context.Context, id string, change func(*registry.Party) (bool, error)) (changed bool, err error) {
	if _, err := r.config.Registry.Enrol(ctx, id); err != nil {
		return false, err
	}
	_, err = r.rows.Update(ctx, id, func(old *registry.Party) (_ *registry.Party, err error) {
		party := *old
		party.Revoked = maps.Clone(old.Revoked)
		if changed, err = change(&party); err != nil || !changed {
			return old, err
		}
		return &party, nil
	})
	return changed, err
}

func (r *Roll) record(ctx context.Context, label string, notice wire.Notice) {
	r.config.Trail.Record(context.WithoutCancel(ctx), label, notice, notice.Party, r.config.Trail.Router)
}

// Run forgets revoked tokens that have expired, and finishes a suspension that
// a crash cut short, until ctx ends.
func (r *Roll) Run(ctx context.Context) {
	r.agenda.Run(ctx, func(ctx context.Context, id string) error {
		if err := r.config.HeedSuspension(ctx, id); err != nil {
			return err
		}
		return r.forgetExpired(ctx, id)
	})
}
