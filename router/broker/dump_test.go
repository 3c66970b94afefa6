package broker_test

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bdi-router/bdi-router/router/broker"
	"github.com/bdi-router/bdi-router/router/broker/brokertest"
)

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func numbers(t *testing.T, b *broker.Broker) *broker.Table[int] {
	t.Helper()
	state, err := b.OpenState(t.Context())
	ok(t, err)
	table := broker.NewTable[int](state, "number")
	ok(t, state.Load())
	t.Cleanup(state.Close)
	return table
}

// copied dumps a stream, and starts a broker on a store that is built from that.
func copied(t *testing.T, from *broker.Broker, stream string) *broker.Broker {
	t.Helper()
	var messages bytes.Buffer
	dump, err := from.Dump(t.Context(), stream, &messages, func() {})
	ok(t, err)
	dir := t.TempDir()
	store, err := broker.Build(dir, broker.Encryption{})
	ok(t, err)
	ok(t, store.Load(dump, &messages, func(map[string]string) error { return nil }))
	ok(t, store.Close())
	b, _ := brokertest.Start(t, dir)
	return b
}

func TestABucketIsDumpedAsItStoodAtOneMoment(t *testing.T) {
	t.Parallel()
	b, _ := brokertest.Start(t, t.TempDir())
	table, keys := numbers(t, b), make([]string, 5000)
	for i := range keys {
		keys[i] = fmt.Sprintf("%04d", i)
	}
	ok(t, table.UpdateAll(t.Context(), keys, func(string, *int) (*int, error) { return new(0), nil }))
	ok(t, table.Delete(t.Context(), keys[0]))

	// The writer counts, going round the last rows, which a dump reaches last.
	hot := keys[len(keys)-50:]
	ctx, stop := context.WithCancel(t.Context())
	var writing sync.WaitGroup
	defer writing.Wait()
	defer stop()
	writing.Go(func() {
		for n := 1; ctx.Err() == nil; n++ {
			if _, err := table.Update(ctx, hot[n%len(hot)], func(*int) (*int, error) { return &n, nil }); err != nil {
				t.Error(err)
			}
		}
	})
	for range 3 {
		rows, newest := maps.Collect(numbers(t, copied(t, b, "KV_state")).From("")), 0
		if len(rows) != len(keys)-1 {
			t.Fatalf("the copy has %d rows", len(rows))
		}
		for _, key := range hot {
			newest = max(newest, *rows[key])
		}
		for n := newest; n > max(0, newest-len(hot)); n-- {
			if got := *rows[hot[n%len(hot)]]; got != n {
				t.Fatalf("the copy has write %d, but %d in place of %d", newest, got, n)
			}
		}
	}
}

func TestALogKeepsItsSequencesAndTimes(t *testing.T) {
	t.Parallel()
	for _, deleted := range [][]uint64{nil, {1, 3, 5}, {1, 2, 3, 4, 5}} {
		b, _ := brokertest.Start(t, t.TempDir())
		stream, err := b.JetStream.CreateStream(t.Context(), jetstream.StreamConfig{Name: "L", Subjects: []string{"L.>"}, AllowDirect: true})
		ok(t, err)
		copied(t, b, "L") // a stream that never had a message
		for n := range 5 {
			_, err := b.JetStream.Publish(t.Context(), fmt.Sprint("L.", n), fmt.Append(nil, n))
			ok(t, err)
		}
		for _, seq := range deleted {
			ok(t, stream.DeleteMsg(t.Context(), seq))
		}
		twin, err := copied(t, b, "L").JetStream.Stream(t.Context(), "L")
		ok(t, err)
		if last := twin.CachedInfo().State.LastSeq; last != 5 {
			t.Errorf("without %v the copy ends at %d", deleted, last)
		}
		for seq := uint64(1); seq <= 5; seq++ {
			want, _ := stream.GetMsg(t.Context(), seq)
			got, _ := twin.GetMsg(t.Context(), seq)
			if (got == nil) != (want == nil) || want != nil && (!got.Time.Equal(want.Time) || !bytes.Equal(got.Data, want.Data)) {
				t.Errorf("message %d is %+v, want %+v", seq, got, want)
			}
		}
	}
}

func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	ok(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		files[path] = string(content)
		return err
	}))
	return files
}

func TestEncryptionIsTurnedOnAndRotatedAndNeverGuessed(t *testing.T) {
	t.Parallel()
	const secret = "a trade secret"
	dir, first, second := t.TempDir(), strings.Repeat("1", 32), strings.Repeat("2", 32)
	start := func(e broker.Encryption) (*broker.Broker, error) {
		return broker.Start(broker.Config{Dir: dir, Listen: "127.0.0.1:0", Log: slog.New(slog.DiscardHandler), Encryption: e})
	}
	// Each run finds the earlier messages, and adds one that fills a block.
	runs := 0
	run := func(e broker.Encryption) {
		t.Helper()
		b, err := start(e)
		ok(t, err)
		defer b.Stop()
		_, err = b.EnsureStream(t.Context(), jetstream.StreamConfig{Name: "NEVER_WRITTEN"})
		ok(t, err)
		stream, err := b.JetStream.CreateOrUpdateStream(t.Context(), jetstream.StreamConfig{Name: "L", AllowAtomicPublish: true})
		ok(t, err)
		_, err = b.JetStream.Publish(t.Context(), "L", append([]byte(secret), make([]byte, 5<<20)...))
		ok(t, err)
		if runs++; e.OldKey != "" || runs == 4 { // reading would convert a block by itself
			return
		}
		for seq := range runs {
			if msg, err := stream.GetMsg(t.Context(), uint64(seq+1)); err != nil || !bytes.HasPrefix(msg.Data, []byte(secret)) {
				t.Fatalf("run %d cannot read message %d: %v", runs, seq+1, err)
			}
		}
	}
	refused := func(e broker.Encryption, why string) {
		t.Helper()
		before := contents(t, dir)
		if _, err := start(e); err == nil || !strings.Contains(err.Error(), why) || !maps.Equal(before, contents(t, dir)) {
			t.Fatalf("got %v, want %q and the store untouched", err, why)
		}
	}
	for range 3 {
		run(broker.Encryption{})
	}
	run(broker.Encryption{Key: first})
	for path, content := range contents(t, dir) {
		if strings.Contains(content, secret) {
			t.Errorf("%s is in the clear", path)
		}
	}
	refused(broker.Encryption{}, "give its key")
	refused(broker.Encryption{OldKey: first}, "give its key")
	refused(broker.Encryption{Key: second}, "another key")
	ok(t, os.MkdirAll(filepath.Join(dir, "jetstream/ROUTER/streams/L/batches/cut-short"), 0o700))
	refused(broker.Encryption{Key: second, OldKey: first}, "a crash cut a commit short")
	run(broker.Encryption{Key: first})
	run(broker.Encryption{Key: second, OldKey: first})
	run(broker.Encryption{Key: second})
	refused(broker.Encryption{Key: first}, "another key")
	ok(t, os.Remove(filepath.Join(dir, "encryption")))
	refused(broker.Encryption{}, "is missing")
}
