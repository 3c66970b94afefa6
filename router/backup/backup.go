// Package backup writes one archive of a running router, and builds a data
// folder from one.
//
// A backup stops nothing. It is consistent by its order: the progress of
// deliveries, then the state as it stood at one moment, then the log up to its
// end after that. A restored router may so repeat a delivery, and skips none.
//
// A restore touches nothing before the whole archive has been checked and the
// new folder is complete. It leaves a mark in the state, by which the router
// suspends what owners had allowed before it delivers or answers anything.
package backup

import (
	"context"
	"io"
	"os"
	"time"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/router/approval"
	"github.com/bdi-router/bdi-router/router/audit"
	"github.com/bdi-router/bdi-router/router/broker"
	"github.com/bdi-router/bdi-router/router/datadir"
	"github.com/bdi-router/bdi-router/router/eventlog"
	"github.com/bdi-router/bdi-router/router/operations"
)

// Config sets up the service.
type Config struct {
	Operations *operations.Service
	Broker     *broker.Broker
	State      *broker.State
	Log        *eventlog.Log
	Dir        *datadir.Dir
	Approval   *approval.Service
	Trail      *audit.Trail
	Now        func() time.Time
}

// Service takes backups, and finishes a restore.
type Service struct {
	config   Config
	backups  operations.Kind[none, none]
	restores *broker.Table[restore]
}

type none struct{}

type task = operations.Task[none, none]

// New registers the kind of operation. Call it before the state is loaded.
func New(config Config) *Service {
	s := &Service{config: config, restores: broker.NewTable[restore](config.State, restoreTable)}
	s.backups = operations.Register(config.Operations, operations.Traits{Name: "backup", Unit: "messages", Routers: true}, s.run)
	return s
}

// Backup submits a backup, whose result is the archive.
func (s *Service) Backup(ctx context.Context, caller authz.Caller, timing wire.Timing) (wire.Operation, error) {
	return s.backups.Submit(ctx, caller, &operations.Order[none, none]{Timing: timing})
}

func (s *Service) run(ctx context.Context, t *task) error {
	release, err := s.config.Log.KeepWhole(ctx)
	if err != nil {
		return err
	}
	defer release()
	if err := t.Result(ctx, "application/zip", func(out io.Writer) error { return s.write(ctx, t, out) }); err != nil {
		return err
	}
	t.Progress.Total = t.Progress.Done
	s.config.Trail.Record(ctx, "router.backed_up", wire.Notice{By: t.Caller.Party}, s.config.Trail.Router)
	return nil
}

func (s *Service) write(ctx context.Context, t *task, out io.Writer) error {
	manifest := Manifest{Format: archiveFormat, Router: s.config.Dir.RouterID, Taken: s.config.Now().UTC(), Partitions: len(s.config.Log.Partitions) - 1}
	w := newArchiveWriter(out, manifest.Taken)
	for _, name := range datadir.IdentityFiles {
		content, err := os.ReadFile(s.config.Dir.Path(name))
		if err == nil {
			err = w.add(identityFolder+name, content)
		}
		if err != nil {
			return err
		}
	}
	streams, messages, err := s.config.Broker.Streams(ctx, operations.FileStream)
	if err != nil {
		return err
	}
	for _, name := range streams {
		if err := s.config.Log.Settle(ctx); err != nil {
			return err
		}
		file, err := w.create(streamsFolder + name)
		if err != nil {
			return err
		}
		dump, err := s.config.Broker.Dump(ctx, name, file, func() {
			t.Progress.Done++
			t.Progress.Total = max(int64(messages), t.Progress.Done) // the log grows meanwhile
			t.Report(ctx)
		})
		if err != nil {
			return err
		}
		manifest.Streams = append(manifest.Streams, dump)
	}
	return w.finish(manifest)
}
