package subscriptions

// CopyOf returns the next change, which makes this scope cover just what another does.
func (s *Scope) CopyOf(subscription string, other *Scope) *ScopeChange {
	c := &ScopeChange{Subscription: subscription, Version: s.Version() + 1, Whole: true}
	other.mu.RLock()
	defer other.mu.RUnlock()
	for _, windows := range other.windows.all() {
		for _, w := range windows {
			w.Version = c.Version
			c.Windows = append(c.Windows, w)
		}
	}
	return c
}
