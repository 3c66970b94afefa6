package broker

import (
	"log/slog"
	"testing"
)

// A killed process leaves the page cache whole, so only the setting shows that
// an answer would survive a loss of power.
func TestTheStoreSyncsBeforeItAnswers(t *testing.T) {
	t.Parallel()
	if !startAlone(t).server.JetStreamConfig().SyncAlways {
		t.Error("JetStream syncs on a timer")
	}
}

func startAlone(t *testing.T) *Broker {
	t.Helper()
	b, err := Start(Config{Dir: t.TempDir(), Listen: "127.0.0.1:0", Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Stop)
	return b
}
