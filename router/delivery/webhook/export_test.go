package webhook

import (
	"testing"
)

// LimitConnections gives the process a new set of connections until the test ends.
func LimitConnections(t *testing.T, limit int) {
	old := sockets
	sockets = newConnections(limit)
	t.Cleanup(func() { sockets = old })
}
