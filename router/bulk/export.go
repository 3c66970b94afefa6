package bulk

import (
	"context"
	"io"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/router/export"
	"github.com/bdi-router/bdi-router/router/operations"
)

const jsonLines = "application/jsonl"

// Export submits the export of one of the caller's channels and its daughters.
func (s *Service) Export(ctx context.Context, caller authz.Caller, owner, name string, in wire.ChannelExport) (wire.Operation, error) {
	channel, err := s.config.Registry.Owned(caller.Party, owner, name, "export it")
	if err == nil {
		_, err = s.config.Exporter.Channel(ctx, caller, owner, name, in.Stretch, nil)
	}
	if err != nil {
		return wire.Operation{}, err
	}
	return s.exports.Submit(ctx, caller, &operations.Order[wire.Stretch, none]{Timing: in.Timing, Object: objectOf(channel.Channel), Parameters: in.Stretch})
}

func (s *Service) runExport(ctx context.Context, t *operations.Task[wire.Stretch, none]) error {
	owner, name := channelOf(t.Object)
	gap := false
	file, err := s.config.Exporter.Channel(ctx, t.Caller, owner, name, t.Parameters, func() { gap = true })
	if err == nil {
		err = writeResult(ctx, s, t, jsonLines, file)
	}
	if err == nil && gap {
		err = t.Log(ctx, "Part of the stretch was no longer in the log, so notifications may be missing")
	}
	return err
}

// ExportTrail submits the export of the caller's audit trail.
func (s *Service) ExportTrail(ctx context.Context, caller authz.Caller, in wire.TrailExport) (wire.Operation, error) {
	if in.Format != "" && in.Format != "jsonl" && in.Format != wire.CSV {
		return wire.Operation{}, problem.In("format", "use jsonl or csv")
	}
	if _, err := s.trail(ctx, caller, in); err != nil {
		return wire.Operation{}, err
	}
	order := &operations.Order[wire.TrailExport, none]{Timing: in.Timing, Parameters: in}
	order.Parameters.Timing = wire.Timing{}
	return s.trailExports.Submit(ctx, caller, order)
}

// maxText bounds what an export's parameters put in the state.
const maxText = 200

func (s *Service) trail(ctx context.Context, caller authz.Caller, in wire.TrailExport) (export.File, error) {
	if len(in.Label) > maxText {
		return nil, problem.In("label", "use at most %d bytes", maxText)
	}
	if len(in.Subscription) > maxText {
		return nil, problem.In("subscription", "give the id of a subscription")
	}
	return s.config.Exporter.Audit(ctx, caller, wire.AuditExport{
		AuditQuery: wire.AuditQuery{Label: in.Label, Subscription: in.Subscription, Router: in.Router},
		After:      in.After, Until: in.Until, Format: in.Format,
	})
}

func (s *Service) runTrailExport(ctx context.Context, t *operations.Task[wire.TrailExport, none]) error {
	file, err := s.trail(ctx, t.Caller, t.Parameters)
	if err != nil {
		return err
	}
	if t.Parameters.Format == wire.CSV {
		return writeResult(ctx, s, t, "text/csv; charset=utf-8", file)
	}
	return writeResult(ctx, s, t, jsonLines, file)
}

// writeResult writes an export from its beginning, also when it resumes.
func writeResult[P any](ctx context.Context, s *Service, t *operations.Task[P, none], contentType string, file export.File) error {
	if err := s.mayWork(ctx, t.Caller); err != nil {
		return err
	}
	t.Progress.Done = 0
	return t.Result(ctx, contentType, func(out io.Writer) error {
		return file(io.MultiWriter(out, counter(func(bytes int) {
			t.Progress.Done += int64(bytes)
			t.Report(ctx)
		})))
	})
}

type counter func(bytes int)

func (count counter) Write(p []byte) (int, error) {
	count(len(p))
	return len(p), nil
}
