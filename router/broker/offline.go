package broker

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"path/filepath"

	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/nats-io/nats-server/v2/server"

	"github.com/bdi-router/bdi-router/router/ondisk"
)

// Offline is a store that is being built. Nothing can connect to it, and
// nothing in it is sure to be on disk before Close has returned.
type Offline struct{ broker *Broker }

// Build starts an empty store in a folder.
func Build(dir string, encryption Encryption) (*Offline, error) {
	b, err := Start(Config{Dir: dir, Listen: "127.0.0.1:0", Log: slog.New(slog.DiscardHandler), Encryption: encryption, offline: true})
	return &Offline{b}, err
}

// Load makes a stream from what Dump wrote. Amend may change its metadata. The
// stream has no age limit until a router opens it and sets its own.
func (o *Offline) Load(dump Dump, messages io.Reader, amend func(metadata map[string]string) error) error {
	config := server.StreamConfig{Metadata: map[string]string{}}
	if err := jsonv1.Unmarshal(dump.Config, &config); err != nil {
		return err
	}
	if err := amend(config.Metadata); err != nil {
		return err
	}
	config.MaxAge, config.Replicas = 0, 1
	account, err := o.broker.server.LookupAccount(routerAccount)
	if err != nil {
		return err
	}
	if _, err = account.RestoreStreamV2(&config, messages); err != nil {
		return err
	}
	stream, err := o.broker.JetStream.Stream(context.Background(), dump.Name)
	if err != nil {
		return err
	}
	return dump.matches(stream)
}

// Plant writes one row of a table of the state.
func Plant[T any](ctx context.Context, o *Offline, table, row string, value *T) error {
	state, err := o.broker.openBucket(ctx, "state")
	if err != nil {
		return err
	}
	key := rowKey(table, row)
	revision, err := state.revision(ctx, key)
	if err == nil {
		_, err = put(ctx, state, key, value, guard{key, revision})
	}
	return err
}

// Close stops the store, and returns once it is on disk.
func (o *Offline) Close() error {
	err := o.broker.Health()
	o.broker.Stop()
	return errors.Join(err, syncTree(o.broker.config.Dir))
}

func syncTree(dir string) error {
	return filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err == nil {
			err = ondisk.Sync(path)
		}
		if errors.Is(err, fs.ErrNotExist) { // JetStream has tidied it away
			return nil
		}
		return err
	})
}
