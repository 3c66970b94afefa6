package acceptance

import (
	"testing"

	"go.uber.org/goleak"
)

// NATS leaves two kinds of goroutine behind for a stream that a node is still
// opening when it is stopped. A server that is left running shows by its others.
func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m,
		goleak.IgnoreTopFunction("github.com/nats-io/nats-server/v2/server.(*fileStore).flushStreamStateLoop"),
		goleak.IgnoreTopFunction("github.com/nats-io/nats-server/v2/server/ats.Register.func1"))
}
