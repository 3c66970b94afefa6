package cluster

import (
	"context"

	"github.com/nats-io/nats.go"

	"github.com/bdi-router/bdi-router/router/await"
	"github.com/bdi-router/bdi-router/router/broker"
	"github.com/bdi-router/bdi-router/router/datadir"
)

const identitySubject = "identity"

// LendIdentity gives the router's identity to any node that joins.
func LendIdentity(b *broker.Broker, dir *datadir.Dir) error {
	_, err := b.Conn.Subscribe(identitySubject, func(msg *nats.Msg) {
		if files, err := dir.Identity(); err == nil {
			answer, _ := encode(files) // which is names and bytes
			_ = msg.Respond(answer)    // the node asks again
		}
	})
	return err
}

// TakeIdentity waits for a member to lend the router's identity. In a new
// cluster the founder does so once it has copied in all that it had.
func TakeIdentity(ctx context.Context, b *broker.Broker, dir *datadir.Dir) error {
	for {
		once, cancel := context.WithTimeout(ctx, leaseLife)
		answer, err := b.Conn.RequestWithContext(once, identitySubject, nil)
		if cancel(); err == nil {
			files, err := decode[map[string][]byte](answer.Data)
			if err != nil {
				return err
			}
			return dir.Adopt(files)
		}
		if err := await.Pause(ctx, lookEvery); err != nil {
			return err
		}
	}
}
