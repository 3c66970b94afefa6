package forwarding

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
)

// change takes a rule from one state to another, either of which may be nil.
type change struct{ old, new *rule }

func (c change) rule() *rule { return cmp.Or(c.new, c.old) }

func (c change) kind() wire.RuleChange {
	switch {
	case c.old == nil:
		return wire.RuleCreated
	case c.new == nil:
		return wire.RuleDeleted
	case same(c.old, c.new):
		return wire.RuleUnchanged
	}
	return wire.RuleChanged
}

// secrets returns those of the webhooks that the change adds, by name.
func (c change) secrets() (secrets map[string]string) {
	for _, d := range cmp.Or(c.new, &rule{}).Destinations {
		if was := cmp.Or(c.old, &rule{}).destinationByID(d.ID); d.Webhook != nil && (was == nil || was.Secret != d.Secret) {
			if secrets == nil {
				secrets = map[string]string{}
			}
			secrets[d.Name] = d.Secret
		}
	}
	return secrets
}

// Create adds a rule.
func (s *Service) Create(ctx context.Context, caller authz.Caller, spec wire.NewRule) (wire.Rule, error) {
	defer s.turns.Take(caller.Party)()
	if s.rules.Get(keyOf(caller.Party, spec.Name)) != nil {
		return wire.Rule{}, problem.Conflict.New("name: you have a rule %s already; change it with PUT", spec.Name)
	}
	return s.put(ctx, caller.Party, spec)
}

// Replace changes a rule. Applied as it is, it lifts the suspension that a webhook asked for.
func (s *Service) Replace(ctx context.Context, caller authz.Caller, name string, spec wire.NewRule) (wire.Rule, error) {
	defer s.turns.Take(caller.Party)()
	if _, err := s.find(caller, name); err != nil {
		return wire.Rule{}, err
	}
	if spec.Name = cmp.Or(spec.Name, name); spec.Name != name {
		return wire.Rule{}, problem.In("name", "a rule keeps its name; leave it out, or create another rule")
	}
	return s.put(ctx, caller.Party, spec)
}

func (s *Service) put(ctx context.Context, party string, spec wire.NewRule) (wire.Rule, error) {
	c, err := s.planChange(ctx, party, spec)
	if err == nil {
		err = s.checkQuotas(party, c)
	}
	if err == nil {
		err = s.commit(ctx, c)
	}
	if err != nil {
		return wire.Rule{}, err
	}
	described, secrets := s.describe(c.new), c.secrets()
	for i, d := range described.Destinations {
		described.Destinations[i].Secret = secrets[d.Name]
	}
	return described, nil
}

func (s *Service) planChange(ctx context.Context, party string, spec wire.NewRule) (c change, err error) {
	c.old = s.rules.Get(keyOf(party, spec.Name))
	if c.new, err = s.plan(ctx, party, spec); err != nil {
		return c, err
	}
	return c, s.checkEras(ctx, c)
}

// Delete removes a rule, and what waits for its destinations. Nothing is sent after it returns.
func (s *Service) Delete(ctx context.Context, caller authz.Caller, name string) error {
	defer s.turns.Take(caller.Party)()
	r, err := s.find(caller, name)
	if err != nil {
		return err
	}
	return s.commit(ctx, change{old: r})
}

// Apply creates and replaces a set of rules, after it has checked them all. If
// the store fails part of the way, the same call finishes it.
func (s *Service) Apply(ctx context.Context, caller authz.Caller, set wire.RuleSet) (applied wire.List[wire.AppliedRule], err error) {
	defer s.turns.Take(caller.Party)()
	changes, err := s.planSet(ctx, caller.Party, set)
	if err != nil {
		return applied, err
	}
	for _, c := range changes {
		outcome := wire.AppliedRule{Name: c.rule().Spec.Name, Change: c.kind()}
		if !set.Check {
			if err := s.commit(ctx, c); err != nil {
				return applied, err
			}
			outcome.Secrets = c.secrets()
		}
		applied.Items = append(applied.Items, outcome)
	}
	return applied, nil
}

func (s *Service) planSet(ctx context.Context, party string, set wire.RuleSet) (changes []change, err error) {
	switch {
	case set.Rules == nil:
		return nil, problem.In("rules", "give a list of rules; an empty one with prune deletes all")
	case len(set.Rules) > s.config.MaxRules:
		return nil, s.tooManyRules()
	}
	named := map[string]bool{}
	for i, spec := range set.Rules {
		c, err := s.planChange(ctx, party, spec)
		if err == nil && named[spec.Name] {
			err = problem.In("name", "an earlier rule is called %s too", spec.Name)
		}
		if err != nil {
			return nil, within(fmt.Sprintf("rules[%d]", i), err)
		}
		changes, named[spec.Name] = append(changes, c), true
	}
	for _, r := range s.byParty.Rows(party) {
		if set.Prune && !named[r.Spec.Name] {
			changes = append(changes, change{old: r})
		}
	}
	return changes, s.checkQuotas(party, changes...)
}

func (s *Service) tooManyRules() error {
	return problem.TooMany.New("a party may have %d rules; give one more routes, or delete some", s.config.MaxRules)
}

func (s *Service) checkQuotas(party string, changes ...change) error {
	var rules, legs int
	for _, c := range changes {
		if c.old != nil {
			rules, legs = rules-1, legs-s.legs.Count(c.old.key())
		}
		if c.new != nil {
			rules, legs = rules+1, legs+c.new.legCount()
		}
	}
	switch {
	case rules > 0 && s.byParty.Count(party)+rules > s.config.MaxRules:
		return s.tooManyRules()
	case legs > 0 && s.registry.Initiated.Count(party)+legs > s.config.MaxSubscriptions:
		return problem.TooMany.New("a party may have %d subscriptions, and a rule takes one for each source and destination; delete some", s.config.MaxSubscriptions)
	}
	return nil
}

// commit puts a change in force. The caller holds the party's turn.
func (s *Service) commit(ctx context.Context, c change) (err error) {
	ctx = context.WithoutCancel(ctx)
	r, kind := c.rule(), c.kind()
	defer func() {
		if err != nil {
			s.healing.Plan(r.key(), s.now())
		}
	}()
	// What a crash has left undone goes by the positions in the old row.
	if err := s.reconcile(ctx, r.key(), false); err != nil {
		return err
	}
	if kind != wire.RuleUnchanged {
		if err := s.store(ctx, c); err != nil {
			return err
		}
	}
	if err := s.reconcile(ctx, r.key(), true); err != nil || kind == wire.RuleUnchanged {
		return err
	}
	s.config.Trail.Record(ctx, "rule."+string(kind), wire.Notice{By: r.Party, Rule: r.Spec.Name}, r.Party)
	return nil
}

func (s *Service) store(ctx context.Context, c change) error {
	key := c.rule().key()
	if c.reroutes() {
		// No leg may pass the new position under the old routes.
		if err := s.holdLegs(ctx, key); err != nil {
			return err
		}
	}
	if c.new != nil {
		c.new.ChangedAt = s.now()
		for i, from := range c.new.Sources {
			if _, known := cmp.Or(c.old, &rule{}).has(from); known || c.new.Spec.Start == wire.StartNow {
				end, err := s.config.EventLog.Partitions[from.Partition].Latest(ctx)
				if err != nil {
					return err
				}
				c.new.Sources[i].Position = end
			}
		}
	}
	_, err := s.rules.Update(ctx, key, func(*rule) (*rule, error) { return c.new, nil })
	return err
}

// reroutes reports whether a change sends any notification another way.
func (c change) reroutes() bool {
	return c.old != nil && c.new != nil && (!same(c.old.Routes, c.new.Routes) ||
		!slices.EqualFunc(c.old.Sources, c.new.Sources, func(a, b source) bool { return a.id() == b.id() }))
}
