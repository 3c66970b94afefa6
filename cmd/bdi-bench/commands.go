package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/bdi-router/bdi-router/api/wire"
)

const commandsMethod = `the router's own commands from start to exit, with 10,000 events and, on another router, 100,000. ` +
	`They publish a file of that many (the larger is past the limits of a request, so publish imports it), import it to a second channel, ` +
	`and publish to a third a folder with a tenth as many files of one event. They export and tail the first channel, back all three up, ` +
	`purge the first, and restore the backup. The events that each has stored, printed or left are counted. ` +
	`Two commands that do next to nothing are timed 21 times.`

func commands(ctx context.Context, r *run) error {
	var usual, large []step
	if err := r.inShell(ctx, func(s shell) (err error) {
		if err := s.timeTrivial(ctx); err != nil {
			return err
		}
		usual, err = s.timeSteps(ctx, r.scaled(10_000))
		return err
	}); err != nil {
		return err
	}
	if err := r.inShell(ctx, func(s shell) (err error) {
		large, err = s.timeSteps(ctx, 10*r.scaled(10_000))
		return err
	}); err != nil {
		return err
	}
	for i, first := range usual {
		r.recordTime(first.name+", "+comma(first.events), first.took, nil)
		r.recordTime(first.name+", ten times that", large[i].took, nil)
		r.record(first.name+", growth", float64(large[i].took)/float64(first.took), times, atMost(12))
	}
	return nil
}

// shell runs commands as the owner, with their files in a folder.
type shell struct {
	*rig
	files string
}

// inShell is onRouter with a shell.
func (r *run) inShell(ctx context.Context, measure func(shell) error) error {
	files, err := os.MkdirTemp(r.Dir, "files-")
	if err != nil {
		return err
	}
	err = r.onRouter(ctx, func(g *rig) error { return measure(shell{g, files}) })
	return errors.Join(err, os.RemoveAll(files))
}

func (s shell) path(name string) string { return filepath.Join(s.files, name) }

func (s shell) execute(ctx context.Context, args ...string) (printed []byte, took time.Duration, err error) {
	cmd := command(ctx, s.Router, args...)
	cmd.Env = append(cmd.Env, "BDI_ROUTER_URL=http://"+s.server.Listen, "BDI_ROUTER_TOKEN="+s.owner.token)
	start := time.Now()
	printed, err = output(cmd)
	return printed, time.Since(start), err
}

func (s shell) timeTrivial(ctx context.Context) (err error) {
	for _, args := range [][]string{{"version"}, {"channel", "get", topChannel}} {
		took := make([]time.Duration, s.upTo(21))
		for i := range took {
			if _, took[i], err = s.execute(ctx, args...); err != nil {
				return err
			}
		}
		s.recordTime(strings.Join(args, " ")+", p50", median(took), nil)
	}
	return nil
}

// step is a command that works on some events.
type step struct {
	name   string
	events int
	args   []string
	check  func(printed []byte) error
	took   time.Duration
}

func (s shell) timeSteps(ctx context.Context, size int) ([]step, error) {
	const imported, filed = "imported", "filed"
	files := max(1, size/10)
	document, folder, export, archive, restored := s.path("events.json"), s.path("events"), s.path("export.jsonl"), s.path("backup.zip"), s.path("restored")
	if err := errors.Join(
		s.owner.createChannel(imported, wire.Settings{}), s.owner.createChannel(filed, wire.Settings{}),
		s.write(document, jsonDocument, size), s.fill(folder, files),
	); err != nil {
		return nil, err
	}
	leaves := func(channel string, events int) func([]byte) error {
		return func([]byte) error { return s.holds(ctx, channel, events) }
	}
	printsAll := func(printed []byte) error { return wantLines(printed, size) }
	savesAll := func([]byte) error {
		saved, err := os.ReadFile(export)
		return cmp.Or(err, wantLines(saved, size))
	}
	restoresAll := func([]byte) error {
		if err := s.startServer(ctx, s.Router, s.serveArgs(restored)...); err != nil {
			return err
		}
		return s.holds(ctx, topChannel, size)
	}
	steps := []step{
		{name: "publish a file", events: size, args: []string{"publish", topChannel, document}, check: leaves(topChannel, size)},
		{name: "import", events: size, args: []string{"operation", "import", imported, document}, check: leaves(imported, size)},
		{name: "publish a folder", events: files, args: []string{"publish", filed, folder}, check: leaves(filed, files)},
		{name: "export", events: size, args: []string{"operation", "export", topChannel, "-o", export}, check: savesAll},
		{name: "tail", events: size, args: []string{"tail", topChannel, "--no-follow"}, check: printsAll},
		{name: "tail --json", events: size, args: []string{"tail", topChannel, "--no-follow", "--json"}, check: printsAll},
		{name: "backup", events: 2*size + files, args: []string{"backup", archive, "--data", s.dir}}, // the restore checks it
		{name: "purge", events: size, args: []string{"operation", "purge", topChannel, "--all"}, check: leaves(topChannel, 0)},
		{name: "restore", events: 2*size + files, args: []string{"restore", archive, "--data", restored}, check: restoresAll},
	}
	for i, step := range steps {
		printed, took, err := s.execute(ctx, step.args...)
		if err == nil && step.check != nil {
			err = step.check(printed)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", step.name, err)
		}
		steps[i].took = took
	}
	return steps, nil
}

// holds is an error unless a channel has so many events.
func (s shell) holds(ctx context.Context, channel string, events int) error {
	printed, _, err := s.execute(ctx, "tail", channel, "--no-follow")
	return cmp.Or(err, wantLines(printed, events))
}

func wantLines(text []byte, events int) error {
	if lines := bytes.Count(text, []byte{'\n'}); lines != events {
		return fmt.Errorf("there are %d events, and not %d", lines, events)
	}
	return nil
}

func (s shell) write(path string, as form, count int) error {
	return os.WriteFile(path, s.events.write(as, s.events.take(count), count, ownContainer), 0o600)
}

// fill makes a folder of so many files, each with one event.
func (s shell) fill(folder string, files int) error {
	err := os.Mkdir(folder, 0o700)
	for n := 0; n < files && err == nil; n++ {
		err = s.write(filepath.Join(folder, fmt.Sprint(n, ".json")), singleEvent, 1)
	}
	return err
}
