package router

import (
	"context"
	"fmt"
	"time"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/router/backup"
	"github.com/bdi-router/bdi-router/router/broker"
	"github.com/bdi-router/bdi-router/router/bulk"
	"github.com/bdi-router/bdi-router/router/operations"
	"github.com/bdi-router/bdi-router/router/publish"
)

// Operations holds the settings for operations.
type Operations struct {
	OperationWorkers int           `default:"4" help:"Operations of parties that run at once."`
	OperationFiles   Bytes         `default:"50GiB" help:"The most that imports, exports and backups may take on disk."`
	KeepOperations   time.Duration `default:"168h" help:"How long an operation and its result are kept after its end."`
	MaxImport        Bytes         `group:"Limits" default:"4GiB" help:"The size of one import."`
	MaxImportEvents  int           `group:"Limits" default:"10000000" help:"Events in one import."`
	PartyOperations  int           `group:"Quotas of each party" default:"20" help:"Operations that have not ended."`
	PartyFiles       Bytes         `group:"Quotas of each party" default:"10GiB" help:"Its imports and exports on disk."`
}

// Encryption names the keys to the store.
type Encryption struct {
	EncryptionKeyFile    string `placeholder:"FILE" help:"Encrypt the store with the key in this file."`
	OldEncryptionKeyFile string `placeholder:"FILE" help:"The key that it had before, for the start that changes the key."`
}

// EncryptionKeys reads the keys.
func (e Encryption) EncryptionKeys() (keys broker.Encryption, err error) {
	if keys.Key, err = broker.ReadKey(e.EncryptionKeyFile); err != nil {
		return keys, fmt.Errorf("--encryption-key-file: %w", err)
	}
	if keys.OldKey, err = broker.ReadKey(e.OldEncryptionKeyFile); err != nil {
		return keys, fmt.Errorf("--old-encryption-key-file: %w", err)
	}
	return keys, nil
}

// wireOperations runs before the state is loaded.
func (w *wiring) wireOperations(ctx context.Context) (err error) {
	c := w.config
	w.eventLog.Declare(w.state)
	w.MaxImport = int64(c.MaxImport)
	w.Operations, err = operations.Open(ctx, operations.Config{
		Broker: w.Broker, State: w.state, Due: w.due, Log: c.Log, Exists: bulk.Exists(w.Registry),
		Workers: c.OperationWorkers, MaxOpen: c.PartyOperations, Keep: c.KeepOperations,
		FileBudget: int64(c.OperationFiles), PartyFiles: int64(c.PartyFiles), Room: w.eventLog.Room,
	})
	if err != nil {
		return err
	}
	w.Bulk = bulk.New(bulk.Config{
		Operations: w.Operations, Registry: w.Registry, Log: w.eventLog, Publisher: w.Publisher, Exporter: w.Exporter,
		Approval: w.Approval, Trail: w.Trail, Now: w.due.Now, Import: publish.ImportLimits{Events: c.MaxImportEvents, EventBytes: int(c.MaxRequest)},
		ImportRate: c.PartyRate,
		// Delivery starts later.
		Redrive: func(ctx context.Context, caller authz.Caller, id string, in wire.Redrive) (wire.Redriven, error) {
			return w.Delivery.Redrive(ctx, caller, id, in)
		},
	})
	w.Backup = backup.New(backup.Config{
		Operations: w.Operations, Broker: w.Broker, State: w.state, Log: w.eventLog, Dir: w.dir,
		Approval: w.Approval, Trail: w.Trail, Now: w.due.Now,
	})
	w.Node.Duty("operations").After(w.Operations.Recover, w.Operations.Run)
	return nil
}

// settleRestore runs once the node is current, before it delivers or answers anything.
func (w *wiring) settleRestore(ctx context.Context) error { return w.Backup.Settle(ctx) }
