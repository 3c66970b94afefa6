package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/cmd/bdi-router/internal/terminal"
)

type operationCommand struct {
	operatorFolder
	List     operationList     `cmd:"" help:"List your operations, or as operator everyone's."`
	Get      operationGet      `cmd:"" help:"Show an operation."`
	Log      operationLog      `cmd:"" help:"Print an operation's log."`
	Wait     operationWait     `cmd:"" help:"Show an operation's progress until it ends."`
	Download operationDownload `cmd:"" help:"Save the file that your operation has made."`
	Cancel   operationCancel   `cmd:"" help:"Cancel an operation. What it has done stays."`
	Delete   operationDelete   `cmd:"" help:"Remove an operation that is not running, with its file."`

	Import      operationImport      `cmd:"" help:"Publish a file that is past the limits of a request."`
	Export      operationExport      `cmd:"" help:"Export one of your channels as JSON Lines."`
	ExportAudit operationExportAudit `cmd:"" help:"Export your audit trail."`
	Redrive     operationRedrive     `cmd:"" help:"Send the dead letters of your subscriptions again."`
	Purge       operationPurge       `cmd:"" help:"Remove the notifications of one of your channels and its daughters, for good."`
	PurgeLog    operationPurgeLog    `cmd:"" help:"Remove everyone's notifications from before a time (operator)."`
}

// anyonesConnection calls as whoever has given credentials, and without any as
// the operator of the data folder.
type anyonesConnection struct{ operatorConnection }

// ProvideRemote is called by kong for a Run method that takes one.
func (c *anyonesConnection) ProvideRemote(folder *operatorFolder) (*remote, error) {
	if c.Token != "" || c.ClientID != "" {
		return c.connection.ProvideRemote()
	}
	return c.operatorConnection.ProvideRemote(folder)
}

type onOperation struct {
	anyonesConnection
	ID string `arg:"" help:"The operation's id."`
}

type operationList struct {
	anyonesConnection
	Sort   string `default:"createdDateTime" enum:"createdDateTime,lastActionDateTime" help:"createdDateTime or lastActionDateTime."`
	Status string `help:"Only those that are sleeping, notstarted, running, succeeded, failed or cancelled."`
	Name   string `help:"Only those of this type, such as import."`
}

func (c *operationList) Run(ctx context.Context, r *remote) error {
	q := wire.OperationQuery{Sort: c.Sort, Status: wire.OperationStatus(c.Status), Name: c.Name, Paging: largePages}
	return printList(r, r.Operations(ctx, q), "ID NAME STATUS PROGRESS CREATED OWNER OBJECT", func(o wire.Operation) []string {
		return []string{o.ID, o.Name, string(o.Status), progressText(o.Progress), timeText(o.Created), o.Owner, o.ObjectID}
	})
}

type operationGet struct{ onOperation }

func (c *operationGet) Run(ctx context.Context, r *remote) error {
	return r.printOperation(r.Operation(ctx, c.ID))
}

type operationLog struct{ onOperation }

func (c *operationLog) Run(ctx context.Context, r *remote) error {
	return printList(r, r.OperationLog(ctx, c.ID), "TIME ENTRY", func(e wire.LogEntry) []string { return []string{timeText(e.DateTime), e.Entry} })
}

type operationWait struct{ onOperation }

func (c *operationWait) Run(ctx context.Context, r *remote) error {
	operation, err := r.Operation(ctx, c.ID)
	if err != nil {
		return err
	}
	return r.printOperation(r.await(ctx, operation))
}

type operationDownload struct {
	onOperation
	File string `arg:"" help:"Where to save it, or - for standard output."`
}

func (c *operationDownload) Run(ctx context.Context, r *remote) error {
	ctx, stop := untilSignal(ctx)
	defer stop()
	operation, err := r.Operation(ctx, c.ID)
	if err != nil {
		return err
	}
	if c.File == "-" {
		return r.download(ctx, operation, os.Stdout)
	}
	return savePrivately(c.File, func(file *os.File) error { return r.download(ctx, operation, file) })
}

type operationCancel struct{ onOperation }

func (c *operationCancel) Run(ctx context.Context, r *remote) error {
	return r.printOperation(r.CancelOperation(ctx, c.ID))
}

type operationDelete struct{ onOperation }

func (c *operationDelete) Run(ctx context.Context, r *remote) error {
	if err := r.DeleteOperation(ctx, c.ID); err != nil {
		return err
	}
	return r.printDone("Deleted %s.", c.ID)
}

func (r *remote) printOperation(o wire.Operation, err error) error {
	if err != nil {
		return err
	}
	var f terminal.Fields
	f.Add("Operation", o.ID)
	f.Add("Name", o.Name)
	f.Add("Status", string(o.Status))
	f.Add("Error", o.Error)
	f.Add("Progress", progressText(o.Progress))
	f.Add("Repeated", count(o.Progress.Repeated))
	f.Add("Owner", o.Owner)
	f.Add("Object", o.ObjectID)
	f.Add("Exclusive", yes(o.Exclusive))
	f.Add("Starts after", timeText(o.StartAfter))
	f.Add("Created", timeText(o.Created))
	f.Add("Last action", timeText(o.LastAction))
	f.Add("Result", o.Result)
	return r.print(o, f)
}

// await shows an operation's progress until it ends. Any end but success is an error.
func (r *remote) await(ctx context.Context, o wire.Operation) (wire.Operation, error) {
	shown := newMeter(o.Name+" "+o.ID, o.Progress.Total, o.Progress.Unit)
	defer shown.close()
	ended, err := r.AwaitOperation(ctx, o.ID, func(now wire.Operation) { shown.move(func(at *wire.Progress) { *at = now.Progress }) })
	switch {
	case err != nil:
		return ended, fmt.Errorf("follow operation %s, which may still run: %w", o.ID, err)
	case ended.Status != wire.OperationSucceeded:
		return ended, fmt.Errorf("operation %s ended as %s after %s: %s", o.ID, ended.Status, progressText(ended.Progress), cmp.Or(ended.Error, "see its log"))
	}
	return ended, nil
}

func (r *remote) download(ctx context.Context, o wire.Operation, to io.Writer) error {
	shown := newMeter("download", o.ResultSize, inBytes)
	defer shown.close()
	return r.DownloadResult(ctx, o.ID, io.MultiWriter(to, shown))
}

// savePrivately makes a file that its user alone can read, and that has its
// name only once it is whole and on disk.
func savePrivately(path string, fill func(*os.File) error) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is there already and is no plain file; name another", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".partial-")
	if err != nil {
		return err
	}
	if err = cmp.Or(fill(file), file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	if folder, err := os.Open(filepath.Dir(path)); err == nil {
		_, _ = folder.Sync(), folder.Close() // not every file system can sync a folder
	}
	return nil
}
