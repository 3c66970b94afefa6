package broker

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go"
)

func TestAChunkWaitsForItsSubscriber(t *testing.T) {
	t.Parallel()
	b := startAlone(t)
	time.AfterFunc(2*askAgain, func() {
		if _, err := b.readers[0].Subscribe("chunks", func(msg *nats.Msg) { _ = msg.Respond(nil) }); err != nil {
			t.Error(err)
		}
	})
	if _, err := (restoring{b, t.Context(), "chunks"}).Write([]byte("first")); err != nil {
		t.Error(err)
	}
}
