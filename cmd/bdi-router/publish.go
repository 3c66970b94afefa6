package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"
	"golang.org/x/term"

	"github.com/bdi-router/bdi-router/api/client"
	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
)

type publishCommand struct {
	onChannel
	Paths []string `arg:"" optional:"" name:"path" help:"Files, folders, or - for standard input, which is the default."`

	eventFlags
	Patience time.Duration `default:"5m" help:"How long to keep trying each file while the router is busy."`
	connection
}

// eventFlags say more about a body of events.
type eventFlags struct {
	ContentType    string `placeholder:"TYPE" help:"The type of a payload that is neither JSON nor XML."`
	IdempotencyKey string `placeholder:"KEY" help:"Tells a repeat of one file in place of its events."`
	Label          string `placeholder:"TEXT" help:"The label of events that have none of their own."`
	Link           string `placeholder:"URL" help:"The link of events that have none of their own."`
}

func (f *eventFlags) options(path string) client.PublishOptions {
	return client.PublishOptions{ContentType: cmp.Or(f.ContentType, eventType(path)), IdempotencyKey: f.IdempotencyKey, Label: f.Label, Link: f.Link}
}

func (c *publishCommand) Help() string {
	return "Each file is stored whole or not at all, and an event that was published before is recognised, so it is safe to run again. " +
		"A file that is past the limits of a request is imported: checked whole, and then stored in parts. " +
		"From a folder, publish takes the .json, .jsonld, .jsonl, .ndjson and .xml files, in order of name."
}

// publishReport is what came of a publish, as --json prints it.
type publishReport struct {
	Stored   int          `json:"stored"`
	Repeated int          `json:"repeated"`
	Failed   int          `json:"failed"`
	Files    []fileReport `json:"files"`
	Skipped  []string     `json:"skipped"`
}

type fileReport struct {
	File          string          `json:"file"`
	Notifications []wire.Receipt  `json:"notifications"`
	Import        *wire.Operation `json:"import,omitzero"` // in place of the notifications, for a file past the limits of a request
	Error         string          `json:"error,omitzero"`
}

func (p *publishReport) add(in input, file fileReport, err error) {
	if file.File = in.path; file.Import != nil {
		at := file.Import.Progress
		p.Stored, p.Repeated = p.Stored+int(at.Done-at.Repeated), p.Repeated+int(at.Repeated)
	}
	if err != nil {
		file.Error = err.Error()
		p.Failed++
	}
	for _, receipt := range file.Notifications {
		if receipt.Duplicate {
			p.Repeated++
		} else {
			p.Stored++
		}
	}
	p.Files = append(p.Files, file)
}

func (c *publishCommand) Run(ctx context.Context, r *remote) error {
	in, err := c.inputs()
	if err != nil {
		return err
	}
	if c.Channel, err = r.withOwner(ctx, c.Channel); err != nil {
		return err
	}
	report := c.publishAll(ctx, r, in)
	summary := fmt.Sprintf("Published to %s: %d stored, %d repeated.", c.Channel, report.Stored, report.Repeated)
	if report.Stored+report.Repeated == 0 {
		summary = fmt.Sprintf("Nothing was published to %s.", c.Channel)
	}
	if err := r.print(report, [][]string{{summary}}); err != nil || report.Failed == 0 {
		return err
	}
	failure := fmt.Sprintf("%d of %s failed", report.Failed, english.Plural(len(in.found), "file", ""))
	if left := len(in.found) - len(report.Files); left > 0 {
		failure += fmt.Sprintf("; the %d from %s on were not tried", left, in.found[len(report.Files)].name())
	}
	return errors.New(failure)
}

func (c *publishCommand) inputs() (inputs, error) {
	if len(c.Paths) == 0 {
		c.Paths = []string{standardInput}
	}
	in := findInputs(c.Paths)
	for _, path := range in.skipped {
		say("Skipped %s: hidden, or not an event file.", path)
	}
	switch {
	case len(in.found) == 0:
		return in, errors.New("there is no event file to publish; name any other file by itself")
	case len(in.found) > 1 && c.IdempotencyKey != "":
		return in, errors.New("--idempotency-key would make every file a repeat of the first; give it with one file")
	case slices.Contains(c.Paths, standardInput) && term.IsTerminal(int(os.Stdin.Fd())):
		say("Reading events from standard input; end them with Ctrl-D.")
	}
	return in, nil
}

// publishAll sends one file at a time, which keeps their events in order.
func (c *publishCommand) publishAll(ctx context.Context, r *remote, in inputs) publishReport {
	report, bar := publishReport{Skipped: in.skipped}, newMeter("", in.size(), inBytes)
	defer bar.close()
	var sent int64 // bytes of the files that are finished
	for _, input := range in.found {
		published, err := c.publishOne(ctx, r, input, bar, sent)
		file := fileReport{Notifications: published.Notifications}
		if problem.KindOf(err) == problem.TooLarge {
			file.Import, err = c.importOne(ctx, r, input, bar, sent, err)
		}
		report.add(input, file, err)
		sent += input.size
		if err != nil {
			bar.say("%s: %v", input.name(), err)
			if !isFileFault(err) {
				break
			}
		}
	}
	return report
}

// isFileFault is false for what would fail every other file too, such as a bad token.
func isFileFault(err error) bool {
	_, unreadable := errors.AsType[*fs.PathError](err)
	return unreadable || slices.Contains([]problem.Kind{problem.Invalid, problem.Conflict, problem.TooLarge, problem.Unsupported}, problem.KindOf(err))
}

func (c *publishCommand) publishOne(ctx context.Context, r *remote, in input, bar *meter, sent int64) (wire.Published, error) {
	file, err := in.open()
	if err != nil {
		return wire.Published{}, err
	}
	defer file.Close()
	options := c.options(in.path)
	start, size, again := extent(file)
	if !again {
		return r.Publish(ctx, c.Channel.owner, c.Channel.name, bar.counting(sent, file), options)
	}
	options.Size = size
	for giveUp := time.Now().Add(c.Patience); ; {
		published, err := r.Publish(ctx, c.Channel.owner, c.Channel.name, bar.counting(sent, io.NewSectionReader(file, start, size)), options)
		wait, busy := waitFor(err)
		if !busy || time.Until(giveUp) < wait {
			return published, err
		}
		bar.say("%s: waiting %s: %v", in.name(), wait, err)
		time.Sleep(wait)
	}
}

// importOne hands a file that a request cannot take to an import, and waits for that.
func (c *publishCommand) importOne(ctx context.Context, r *remote, in input, bar *meter, sent int64, refusal error) (*wire.Operation, error) {
	if in.path == standardInput || in.size == 0 { // a pipe cannot be read again
		return nil, fmt.Errorf("%w, or use `bdi-router operation import`", refusal)
	}
	file, err := in.open()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	bar.say("%s: past the limits of a request, so it is imported.", in.name())
	options := c.options(in.path)
	options.Size = in.size
	operation, err := r.Import(ctx, c.Channel.owner, c.Channel.name, bar.counting(sent, file), options, wire.Timing{})
	if err != nil {
		return nil, err
	}
	operation, err = r.await(ctx, operation)
	return &operation, err
}

// extent returns what is left to read of a file, if it can be read twice, as a pipe cannot.
func extent(file *os.File) (start, size int64, ok bool) {
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return 0, 0, false
	}
	start, err = file.Seek(0, io.SeekCurrent)
	return start, info.Size() - start, err == nil
}

// waitFor tells whether a refusal will pass. A 429 that names no wait is a quota, and will not.
func waitFor(err error) (time.Duration, bool) {
	p, ok := errors.AsType[*problem.Problem](err)
	if !ok {
		return 0, false
	}
	return cmp.Or(p.RetryAfter, time.Second), p.Kind == problem.Unavailable || p.Kind == problem.TooMany && p.RetryAfter > 0
}
