package router

import (
	"context"
	"errors"
	"io"
	"log/slog"
)

// Rehearse returns what Start would refuse in a configuration. Some parts check
// their own settings, so it puts them together on scratch, an empty folder, and on
// free loopback ports. It sets none to work, and so calls no other server.
func Rehearse(ctx context.Context, config Config, scratch string) error {
	if err := config.check(); err != nil {
		return err
	}
	config.Data, config.Listen, config.NATSListen, config.MetricsListen = scratch, "127.0.0.1:0", "127.0.0.1:0", ""
	config.Log, config.Cluster = slog.New(slog.DiscardHandler), Cluster{}
	r := newRouter(config)
	steps := func(w *wiring) []step { return append([]step{w.listen}, w.assembly()...) }
	return errors.Join(r.start(ctx, io.Discard, steps), r.Stop())
}
