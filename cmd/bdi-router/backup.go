package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/router/backup"
	"github.com/bdi-router/bdi-router/router/broker"
)

type backupCommand struct {
	File string `arg:"" help:"Where to save the archive. It holds the router's keys, and only you can read it."`
	operatorFolder
	Exclusive bool `local:"" help:"Lock the API while the archive is made. It is consistent without."`
	operatorConnection
}

func (c *backupCommand) Run(ctx context.Context, r *remote) error {
	ctx, stop := untilSignal(ctx)
	defer stop()
	var made wire.Operation
	err := savePrivately(c.File, func(file *os.File) (err error) {
		made, err = r.fetch(ctx, func() (wire.Operation, error) { return r.Backup(ctx, wire.Timing{Exclusive: c.Exclusive}) }, file)
		if err == nil {
			_, err = checkArchive(ctx, file)
		}
		return err
	})
	if err != nil {
		return err
	}
	return r.print(made, [][]string{{fmt.Sprintf("Saved %s (%s). It holds the router's keys: keep it private.", c.File, humanize.IBytes(uint64(made.ResultSize)))}})
}

func checkArchive(ctx context.Context, file *os.File) (*backup.Archive, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	shown := newMeter("check", info.Size(), inBytes)
	defer shown.close()
	return backup.Open(ctx, file, shown)
}

type restoreCommand struct {
	Archive string `arg:"" name:"file" help:"An archive from backup."`
	dataFolder
	EncryptionKeyFile string `placeholder:"FILE" help:"Encrypt the new store with the key in this file."`
	Replace           bool   `local:"" help:"Take the place of a data folder that is there, and keep that under another name."`
	Check             bool   `local:"" help:"Only check the archive."`
}

func (c *restoreCommand) Run(ctx context.Context) error {
	ctx, stop := untilSignal(ctx)
	defer stop()
	key, err := broker.ReadKey(c.EncryptionKeyFile)
	if err != nil {
		return fmt.Errorf("--encryption-key-file: %w", err)
	}
	file, err := os.Open(c.Archive)
	if err != nil {
		return err
	}
	defer file.Close()
	archive, err := checkArchive(ctx, file)
	if err != nil {
		return err
	}
	taken := fmt.Sprintf("the backup of router %s from %s", archive.Router, timeText(archive.Taken))
	if c.Check {
		_, err = fmt.Printf("%s is whole: %s.\n", c.Archive, taken)
		return err
	}
	shown := newMeter("restore", archive.StreamBytes(), inBytes)
	aside, err := archive.Restore(ctx, backup.Target{Dir: c.Data, Replace: c.Replace, Key: key}, shown)
	if shown.close(); err != nil {
		return err
	}
	if aside != "" {
		say("The folder that was there is now %s.", aside)
	}
	if archive.Partitions > 1 {
		say("Serve it with --partitions %d.", archive.Partitions)
	}
	say("The backup knows nothing of parties suspended, or tokens, secrets and keys withdrawn, after %s. Do those again before parties can reach the router.", timeText(archive.Taken))
	say("Once the router runs, grants are suspended until their owners confirm them, or you do with `bdi-router confirm --everyone`.")
	_, err = fmt.Printf("Restored %s into %s.\n", taken, c.Data)
	return err
}

type confirmCommand struct {
	Subscription string `arg:"" optional:"" help:"One of your grants."`
	operatorFolder
	All      bool `local:"" help:"All your grants, publishers, publish keys, policies and services."`
	Everyone bool `local:"" help:"Those of every owner (operator)."`
	operatorConnection
}

// Validate is called by kong.
func (c *confirmCommand) Validate() error {
	if one := c.Subscription != ""; one && (c.All || c.Everyone) || !one && c.All == c.Everyone {
		return errors.New("give one of a subscription, --all and --everyone")
	}
	return nil
}

// ProvideRemote is called by kong for a Run method that takes one.
func (c *confirmCommand) ProvideRemote(folder *operatorFolder) (*remote, error) {
	if c.Everyone {
		return c.operatorConnection.ProvideRemote(folder)
	}
	return c.connection.ProvideRemote()
}

func (c *confirmCommand) Run(ctx context.Context, r *remote) error {
	if c.Subscription != "" {
		return r.printSubscription(r.Confirm(ctx, c.Subscription))
	}
	confirmed, err := r.ConfirmRestore(ctx, wire.Confirmation{Everyone: c.Everyone})
	if err != nil {
		return err
	}
	return r.print(confirmed, [][]string{{fmt.Sprintf("Confirmed %s, and the publishers, publish keys, policies and services of %s.",
		english.Plural(confirmed.Subscriptions, "grant", ""), english.Plural(confirmed.Owners, "owner", ""))}})
}
