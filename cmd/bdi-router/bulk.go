package main

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/bdi-router/bdi-router/api/wire"
)

// submission holds the flags of a command that submits an operation.
type submission struct {
	StartAfter moment `placeholder:"WHEN" help:"Let it sleep until this time, or for so long, such as 12h; do not wait for it."`
	Exclusive  bool   `help:"Run it alone, and lock the API meanwhile (operator)."`
	NoWait     bool   `help:"Print the operation at once, and do not wait for its end."`
}

func (s *submission) timing() wire.Timing {
	return wire.Timing{StartAfter: s.StartAfter.Time, Exclusive: s.Exclusive}
}

func (s *submission) waits() bool { return !s.NoWait && s.StartAfter.IsZero() }

// follow returns what prints an operation that was just submitted, at its end or at once.
func (s *submission) follow(ctx context.Context, r *remote) func(wire.Operation, error) error {
	return func(o wire.Operation, err error) error {
		if err == nil && s.waits() {
			o, err = r.await(ctx, o)
		}
		return r.printOperation(o, err)
	}
}

type operationImport struct {
	connection
	onChannel
	File string `arg:"" help:"The events, or - for standard input."`
	eventFlags
	submission
}

func (c *operationImport) Run(ctx context.Context, r *remote) error {
	file, err := input{path: c.File}.open()
	if err != nil {
		return err
	}
	defer file.Close()
	channel, err := r.withOwner(ctx, c.Channel)
	if err != nil {
		return err
	}
	options := c.options(c.File)
	_, options.Size, _ = extent(file)
	bar := newMeter("", options.Size, inBytes)
	operation, err := r.Import(ctx, channel.owner, channel.name, bar.counting(0, file), options, c.timing())
	bar.close()
	return c.follow(ctx, r)(operation, err)
}

// exportFlags are those of both exports.
type exportFlags struct {
	After  string `placeholder:"WHEN" help:"Begin after this time or cursor."`
	Until  string `placeholder:"WHEN" help:"End at this time or cursor."`
	Output string `short:"o" placeholder:"FILE" help:"Save the result here, or - for standard output, and then remove it from the router."`
	submission
}

// Validate is called by kong.
func (f *exportFlags) Validate() error {
	if f.Output != "" && !f.waits() {
		return errors.New("--output waits for the export, so it goes with neither --no-wait nor --start-after")
	}
	return nil
}

func (f *exportFlags) stretch() wire.Stretch {
	return wire.Stretch{After: f.After, Until: f.Until}
}

func (f *exportFlags) export(ctx context.Context, r *remote, submit func() (wire.Operation, error)) error {
	if f.Output == "" {
		return f.follow(ctx, r)(submit())
	}
	ctx, stop := untilSignal(ctx)
	defer stop()
	var o wire.Operation
	fetch := func(to *os.File) (err error) {
		o, err = r.fetch(ctx, submit, to)
		return err
	}
	if f.Output == "-" {
		return fetch(os.Stdout)
	}
	err := savePrivately(f.Output, fetch)
	return r.printOperation(o, err)
}

// fetch submits an operation, waits for it and downloads its result. However
// that ends, it leaves neither work nor a file on the router.
func (r *remote) fetch(ctx context.Context, submit func() (wire.Operation, error), to io.Writer) (wire.Operation, error) {
	submitted, err := submit()
	if err != nil {
		return submitted, err
	}
	o, err := r.await(ctx, submitted)
	tidying := context.WithoutCancel(ctx)
	if !o.Status.Final() {
		_, _ = r.CancelOperation(tidying, submitted.ID) // the error that led here says more
	}
	if err != nil {
		return o, err
	}
	err = r.download(ctx, o, to)
	if failure := r.DeleteResult(tidying, o.ID); failure != nil {
		say("The result of %s stays on the router: %v", o.ID, failure)
	}
	o.Result = ""
	return o, err
}

type operationExport struct {
	connection
	onChannel
	exportFlags
}

func (c *operationExport) Run(ctx context.Context, r *remote) error {
	channel, err := r.withOwner(ctx, c.Channel)
	if err != nil {
		return err
	}
	return c.export(ctx, r, func() (wire.Operation, error) {
		return r.ExportChannel(ctx, channel.owner, channel.name, wire.ChannelExport{Stretch: c.stretch(), Timing: c.timing()})
	})
}

type operationExportAudit struct {
	anyonesConnection
	Label        string `placeholder:"PREFIX" help:"Only entries whose label begins so."`
	Subscription string `placeholder:"ID" help:"Only those about this subscription."`
	Router       bool   `help:"The router's own trail, for operators."`
	CSV          bool   `name:"csv" help:"Write CSV, for a spreadsheet."`
	exportFlags
}

func (c *operationExportAudit) Run(ctx context.Context, r *remote) error {
	export := wire.TrailExport{Label: c.Label, Subscription: c.Subscription, Router: c.Router, Stretch: c.stretch(), Timing: c.timing()}
	if c.CSV {
		export.Format = wire.CSV
	}
	return c.export(ctx, r, func() (wire.Operation, error) { return r.ExportTrail(ctx, export) })
}

type operationRedrive struct {
	connection
	Subscriptions []string `arg:"" optional:"" name:"subscription" help:"All of yours unless given."`
	submission
}

func (c *operationRedrive) Run(ctx context.Context, r *remote) error {
	return c.follow(ctx, r)(r.RedriveAll(ctx, wire.BulkRedrive{Subscriptions: c.Subscriptions, Timing: c.timing()}))
}

type operationPurge struct {
	connection
	onChannel
	Before moment `xor:"which" required:"" placeholder:"WHEN" help:"Those published before this time or date."`
	All    bool   `xor:"which" required:"" help:"All of them."`
	submission
}

func (c *operationPurge) Run(ctx context.Context, r *remote) error {
	channel, err := r.withOwner(ctx, c.Channel)
	if err != nil {
		return err
	}
	return c.follow(ctx, r)(r.PurgeChannel(ctx, channel.owner, channel.name, wire.Purge{All: c.All, Before: c.Before.Time, Timing: c.timing()}))
}

type operationPurgeLog struct {
	operatorConnection
	Before moment `required:"" placeholder:"WHEN" help:"Those published before this time or date."`
	submission
}

func (c *operationPurgeLog) Run(ctx context.Context, r *remote) error {
	return c.follow(ctx, r)(r.PurgeLog(ctx, wire.Purge{Before: c.Before.Time, Timing: c.timing()}))
}
