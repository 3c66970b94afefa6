package broker

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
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

func TestAStoreWithAJournalToSettleIsNoSeed(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	alone, err := Build(dir, Encryption{})
	if err != nil {
		t.Fatal(err)
	}
	_, badStream := alone.broker.EnsureStream(t.Context(), jetstream.StreamConfig{Name: JournalPrefix + "1"})
	_, badMessage := alone.broker.JetStream.Publish(t.Context(), JournalPrefix+"1", []byte("answered"))
	if err := errors.Join(badStream, badMessage, alone.Close()); err != nil {
		t.Fatal(err)
	}
	if err := new(Broker).Seed(t.Context(), dir); err == nil || !strings.Contains(err.Error(), "start it once without --cluster") {
		t.Errorf("seeding gave %v", err)
	}
}
