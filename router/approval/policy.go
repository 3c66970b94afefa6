package approval

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz/registers"
	"github.com/bdi-router/bdi-router/subscriptions"
	"github.com/bdi-router/bdi-router/subscriptions/policy"
)

// checkPolicy refuses rules, and terms in them, that could never be applied.
func checkPolicy(rules []wire.PolicyRule) error {
	if err := policy.Check("policy", rules); err != nil {
		return err
	}
	for i, rule := range rules {
		if err := checkRequested(rule.Terms.Identifiers); err != nil {
			return problem.In(fmt.Sprintf("policy[%d].terms", i), "%v", err)
		}
	}
	return nil
}

// facts asks the registers about a subscription's consumer. That may take
// seconds, so the caller holds no turn.
func (s *Service) facts(ctx context.Context, sub *subscriptions.Subscription) *wire.Facts {
	if sub.Own() {
		return nil
	}
	// A consumer that hangs up must not make the registers look unavailable.
	return s.config.Registers.Facts(context.WithoutCancel(ctx), registers.Question{
		Owner: sub.Owner, Consumer: sub.Consumer, Channel: sub.Channel,
		Fence: s.registry.Tree.Resolve(sub.Owner, sub.Channel).Fence,
	})
}

// decide lets the channel's policy decide on a pending request. If it does
// not, the request says why to the owner. The caller holds the owner's turn.
func (s *Service) decide(ctx context.Context, sub *subscriptions.Subscription) error {
	rules := s.registry.Tree.Resolve(sub.Owner, sub.Channel).Policy
	if sub.PolicyNote = ""; len(rules) == 0 {
		return nil
	}
	if sub.Facts != nil && len(sub.Facts.Unavailable) > 0 {
		sub.PolicyNote = "a register is unavailable; the policy decides once it is back"
		return nil
	}
	rule, err := policy.Decide(rules, sub.Request(sub.Facts))
	switch {
	case err != nil:
		sub.PolicyNote = "the policy could not be run: " + err.Error()
	case rule == nil || rule.Decision == wire.Ask:
		sub.PolicyNote = "the policy leaves this to a person"
	case rule.Decision == wire.Deny:
		s.end(sub, wire.Denied, subscriptions.Denied, "", cmp.Or(rule.Reason, "denied by the owner's policy"))
	default:
		if objection := s.objection(sub); objection != "" {
			sub.PolicyNote = "the policy would approve, but " + objection
			return nil
		}
		return s.approveByPolicy(ctx, sub, rules, rule)
	}
	return nil
}

// objection returns why no policy may approve a request, or "".
func (s *Service) objection(sub *subscriptions.Subscription) string {
	switch {
	case s.registry.Suspended(sub.Owner):
		return "you were suspended"
	case s.registry.Unconfirmed(sub.Owner):
		return "you had not confirmed it since the router was restored"
	case s.registry.Barred(sub.Owner, sub.Consumer, sub.Channel):
		return "you have turned this consumer away, or limited it, before"
	case subscriptions.Expelled(sub.Facts):
		return "the Association Register lists the consumer as not adherent"
	}
	for daughter := range s.registry.Tree.Daughters(sub.Owner, sub.Channel) {
		if daughter.Settings().Policy != nil && sub.Covers(daughter.Name, s.registry.Tree.Resolve(sub.Owner, daughter.Name).Fence) {
			return "the grant would cover " + daughter.Name + ", which has a policy of its own"
		}
	}
	return ""
}

// bar keeps any policy from undoing a limit that the owner sets in person.
func (s *Service) bar(ctx context.Context, sub *subscriptions.Subscription) error {
	if sub.Own() {
		return nil
	}
	return s.registry.Bar(ctx, sub.Owner, sub.Consumer, sub.Channel)
}

// settleBar follows an approval in person: one with no limits lifts the bar, and any other sets it.
func (s *Service) settleBar(ctx context.Context, sub *subscriptions.Subscription, terms wire.Terms) error {
	g := sub.Grant
	narrower := g.Shape() != s.registry.Tree.Resolve(sub.Owner, sub.Channel).Shape
	if narrower || g.Scope != 0 && (terms.Identifiers != nil || sub.Requested == nil) || len(g.Filters) > 0 || !terms.ExpiresAt.IsZero() {
		return s.bar(ctx, sub)
	}
	return s.registry.Unbar(ctx, sub.Owner, sub.Consumer, sub.Channel)
}

func (s *Service) approveByPolicy(ctx context.Context, sub *subscriptions.Subscription, rules []wire.PolicyRule, rule *wire.PolicyRule) error {
	terms := rule.Terms
	if rule.ValidFor > 0 {
		terms.ExpiresAt = s.now().Add(time.Duration(rule.ValidFor))
	}
	if err := s.grant(ctx, sub, terms); problem.KindOf(err) == problem.Invalid {
		sub.PolicyNote = "the policy's terms could not be applied: " + err.Error()
		return nil
	} else if err != nil {
		return err
	}
	if sub.Basis = (subscriptions.Basis{}).With(sub.Facts); sub.Facts != nil {
		sub.Basis.Rules = subscriptions.RulesFor(rules, rule)
	}
	sub.Tell(subscriptions.Approved, "", "approved by the owner's policy", s.now(), sub.Consumer, sub.Owner)
	return nil
}
