package parties

import (
	"cmp"
	"context"
	"errors"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/router/registry"
)

// AddAlias lets another id stand for a party, in credentials and in calls.
func (r *Roll) AddAlias(ctx context.Context, caller authz.Caller, id, alias string) (wire.Party, error) {
	<-r.complete
	if err := cmp.Or(Check(id, r.config.Trail.Router), Check(alias, r.config.Trail.Router)); err != nil {
		return wire.Party{}, err
	}
	if alias == id {
		return wire.Party{}, problem.In("alias", "it is the party's own id; give another")
	}
	if _, err := r.config.Registry.Enrol(ctx, id); err != nil {
		return wire.Party{}, err
	}
	changed, err := r.edit(ctx, alias, func(p *registry.Party) (bool, error) {
		switch p.AliasOf {
		case id:
			return false, nil
		case "":
			p.AliasOf = id
			return true, r.checkAlias(p)
		}
		return false, problem.Conflict.New("alias: %s stands for %s already; remove it there first", alias, p.AliasOf)
	})
	if err != nil {
		return wire.Party{}, err
	}
	if changed {
		// The write guards one row, so other rows may have changed under it.
		if err := r.checkAlias(r.rows.Get(alias)); err != nil {
			_, undoErr := r.unalias(ctx, id, alias)
			return wire.Party{}, errors.Join(err, undoErr)
		}
		r.record(ctx, "party.alias.added", wire.Notice{By: caller.Party, Party: id, Reason: "the alias is " + alias})
	}
	return r.Get(id)
}

// checkAlias refuses an alias that would hide something, or lead to another alias.
func (r *Roll) checkAlias(alias *registry.Party) error {
	own := r.config.Belongings(alias.ID)
	switch {
	case r.config.Registry.Canonical(alias.AliasOf) != alias.AliasOf:
		return problem.Conflict.New("%s has just become an alias itself; try again", alias.AliasOf)
	case alias.Suspended:
		return problem.Conflict.New("alias: %s is suspended; reinstate it first", alias.ID)
	case alias.SecretHash != nil:
		own = "a client secret"
	case r.config.Registry.Aliases.Count(alias.ID) > 0:
		own = "aliases"
	}
	if own != "" {
		return problem.Conflict.New("alias: %s is a party with %s of its own; an alias must have nothing", alias.ID, own)
	}
	return nil
}

// RemoveAlias makes an alias a party of its own, which has nothing.
func (r *Roll) RemoveAlias(ctx context.Context, caller authz.Caller, id, alias string) (wire.Party, error) {
	if known := r.rows.Get(alias); known == nil || known.AliasOf != id {
		return wire.Party{}, problem.NotFound.New("%.200q is not an alias of %.200q; get the party to see its aliases", alias, id)
	}
	changed, err := r.unalias(ctx, id, alias)
	if err != nil {
		return wire.Party{}, err
	}
	if changed {
		r.record(ctx, "party.alias.removed", wire.Notice{By: caller.Party, Party: id, Reason: "the alias was " + alias})
	}
	return r.Get(id)
}

// unalias also revokes the alias's tokens, as some may be revoked on the row of
// the party, which no longer counts for them.
func (r *Roll) unalias(ctx context.Context, id, alias string) (changed bool, err error) {
	return r.edit(ctx, alias, func(p *registry.Party) (bool, error) {
		was := p.AliasOf
		p.AliasOf = ""
		r.revokeAll(p)
		return was == id, nil
	})
}
