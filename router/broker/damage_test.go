package broker_test

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bdi-router/bdi-router/router/broker"
)

// storeOfBlocks leaves a closed store with a bucket of several small blocks, some
// of its messages deleted or erased.
func storeOfBlocks(t *testing.T, key string) (config broker.Config, blocks []string) {
	config = broker.Config{Dir: t.TempDir(), Listen: "127.0.0.1:0", Log: slog.New(slog.DiscardHandler), Encryption: broker.Encryption{Key: key}}
	b, err := broker.Start(config)
	if err != nil {
		t.Fatal(err)
	}
	defer b.Stop()
	stream, err := b.JetStream.CreateStream(t.Context(), jetstream.StreamConfig{Name: "KV_rows", Subjects: []string{"row"}, MaxBytes: 120_000})
	for i := 0; i < 25 && err == nil; i++ {
		_, err = b.Commit(t.Context(), 1, func(_ int, msg *nats.Msg) {
			if msg.Subject, msg.Data = "row", bytes.Repeat([]byte("x"), 3000); i%2 == 0 {
				msg.Header.Set("Some", "header")
			}
		})
	}
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(stream.DeleteMsg(t.Context(), 25), stream.SecureDeleteMsg(t.Context(), 3)); err != nil {
		t.Fatal(err)
	}
	if blocks, _ = filepath.Glob(filepath.Join(config.Dir, "jetstream/*/streams/KV_rows/msgs/*.blk")); len(blocks) < 3 {
		t.Fatalf("the blocks are %v", blocks)
	}
	return config, blocks
}

func TestADamagedStoreIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	flip := func(block []byte) []byte { block[len(block)/2]++; return block }
	halve := func(block []byte) []byte { return block[:len(block)/2] }
	cases := map[string]struct {
		newest bool
		harm   func([]byte) []byte
		want   string
	}{
		"whole":           {true, bytes.Clone, ""},
		"a torn write":    {true, func(block []byte) []byte { return append(block, block[:100]...) }, ""},
		"a padded write":  {true, func(block []byte) []byte { return append(block, make([]byte, 4096)...) }, ""},
		"a flip":          {true, flip, "has a bad record"},
		"an old flip":     {false, flip, "has a bad record"},
		"an old half":     {false, func(block []byte) []byte { return block[:10_000] }, "has a bad record"},
		"a lost end":      {true, halve, "had reached 25"},
		"an empty newest": {true, func([]byte) []byte { return nil }, "had reached 25"},
	}
	for name, c := range cases {
		for _, key := range []string{"", strings.Repeat("k", 32)} {
			t.Run(fmt.Sprint(name, ", key of ", len(key)), func(t *testing.T) {
				t.Parallel()
				config, blocks := storeOfBlocks(t, key)
				path := blocks[0]
				if c.newest {
					path = blocks[len(blocks)-1]
				}
				content, err := os.ReadFile(path)
				content = c.harm(content)
				if err := errors.Join(err, os.WriteFile(path, content, 0o600)); err != nil {
					t.Fatal(err)
				}
				b, err := broker.Start(config)
				if c.want != "" {
					if after, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), c.want) || !bytes.Equal(after, content) {
						t.Fatalf("the start gave %v, and left %d of %d bytes", err, len(after), len(content))
					}
					_, note, _ := strings.Cut(err.Error(), ", delete ")
					if err = os.Remove(note); err == nil {
						b, err = broker.Start(config)
					}
				}
				if err != nil {
					t.Fatal(err)
				}
				b.Stop()
			})
		}
	}
}

func TestANodeThatLostAStreamsEndForgetsThatItHadIt(t *testing.T) {
	t.Parallel()
	for _, key := range []string{"", strings.Repeat("k", 32)} {
		config, blocks := storeOfBlocks(t, key)
		config.Cluster = &broker.Cluster{}
		summarised := func() bool {
			t.Helper()
			if err := broker.Inspect(config); err != nil {
				t.Fatal(err)
			}
			_, err := os.Stat(filepath.Join(filepath.Dir(blocks[0]), "index.db"))
			return err == nil
		}
		whole := summarised()
		if err := os.Remove(blocks[len(blocks)-1]); err != nil {
			t.Fatal(err)
		}
		if short := summarised(); !whole || short {
			t.Errorf("with a key of %d, the summary stayed: %v when whole, and %v when not", len(key), whole, short)
		}
	}
}
