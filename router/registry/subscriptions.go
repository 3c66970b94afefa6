package registry

import (
	"slices"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// Role is what a party must be to a subscription.
type Role string

// The roles.
const (
	Owner    Role = "owner"
	Consumer Role = "consumer"
	Either   Role = ""
)

// Permit refuses a party that lacks a role in a subscription, which may be nil.
// To a stranger, the subscription does not exist.
func Permit(s *subscriptions.Subscription, party string, role Role) error {
	switch {
	case s == nil || s.Cancelled || s.ManagedBy != "" || party != s.Owner && party != s.Consumer:
		return problem.NotFound.New("no such subscription; list yours with GET /v1/subscriptions or `bdi-router subscription list`")
	case role == Owner && party != s.Owner, role == Consumer && party != s.Consumer:
		return problem.Forbidden.New("only the %s of subscription %s may do this", role, s.ID)
	}
	return nil
}

// Subscription returns a subscription in which a party has a role.
func (r *Registry) Subscription(party, id string, role Role) (*subscriptions.Subscription, error) {
	s := r.Subscriptions.Get(id)
	return s, Permit(s, party, role)
}

// Access returns a subscription's access; nil before approval and after the end.
func (r *Registry) Access(id string) *subscriptions.Access {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.accesses[id]
}

// Changed returns a channel that is closed at the next change to a
// subscription or its scope.
func (r *Registry) Changed(id string) <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	next := r.changed[id]
	if next == nil {
		if next = make(chan struct{}); r.Subscriptions.Get(id) == nil {
			close(next)
		} else {
			r.changed[id] = next
		}
	}
	return next
}

// Watcher is told of changes one at a time, and must not write to the registry.
type Watcher interface {
	// AccessChanged gives a subscription's new access, or nil if it has none.
	AccessChanged(id string, access *subscriptions.Access)
	// ScopeChanged gives the keys that came and went.
	ScopeChanged(id string, added, removed []string)
}

// Watch tells a watcher of every access, and then of each change until stop is called.
func (r *Registry) Watch(w Watcher) (stop func()) {
	r.watching.Lock()
	defer r.watching.Unlock()
	for id, access := range r.accesses { // only written while watching is held
		w.AccessChanged(id, access)
	}
	r.watchers = append(r.watchers, w)
	return func() {
		r.watching.Lock()
		defer r.watching.Unlock()
		r.watchers = slices.DeleteFunc(r.watchers, func(other Watcher) bool { return other == w })
	}
}

func (r *Registry) subscriptionChanged(id string, _, s *subscriptions.Subscription) {
	r.watching.Lock()
	defer r.watching.Unlock()
	var access *subscriptions.Access
	if s != nil && s.Grant != nil && !s.Ended() && s.Stage != wire.Invited {
		var scope *subscriptions.Scope
		if s.Grant.Scope != 0 {
			scope = r.ensureScope(id)
		}
		var err error
		if access, err = r.Site.Access(s, scope, r.Access(id)); err == nil && s.Leg != nil {
			access, err = r.legAccess(s, access)
		}
		if err != nil {
			r.config.Log.Error("a stored filter cannot be read, so nothing is delivered", "subscription", id, "error", err)
		}
	}
	r.mu.Lock()
	if delete(r.accesses, id); access != nil {
		r.accesses[id] = access
	}
	r.mu.Unlock()
	for _, w := range r.watchers {
		w.AccessChanged(id, access)
	}
	r.announce(id)
}

func (r *Registry) announce(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if next := r.changed[id]; next != nil {
		close(next)
		delete(r.changed, id)
	}
}
