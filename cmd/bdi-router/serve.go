package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"

	"github.com/bdi-router/bdi-router/cmd/bdi-router/internal/settings"
	"github.com/bdi-router/bdi-router/router"
)

type serveCommand struct {
	settings.File
	LogLevel  slog.Level `default:"info" placeholder:"LEVEL" help:"The least that is logged: debug, info (the default), warn or error."`
	LogFormat string     `default:"text" enum:"text,json" help:"The form of the log on standard error: text or json."`

	Router router.Config `embed:""`
}

func (c *serveCommand) Run(ctx context.Context) error {
	ctx, stop := untilSignal(ctx)
	defer stop()
	log := slog.New(c.logHandler())
	c.Router.Log, c.Router.Version = log, version()
	r, err := router.Start(ctx, c.Router, slog.NewLogLogger(log.Handler(), slog.LevelInfo).Writer())
	if errors.Is(err, context.Canceled) {
		return nil
	} else if err != nil {
		return err
	}
	log.Info("ready", "url", r.URL, "listen", r.Address.String(), "nats", r.Broker.URL(), "version", version())
	go paceCollector(ctx)
	go releaseWhenQuiet(ctx)
	select {
	case <-ctx.Done():
		log.Info("stopping")
	case err = <-r.Failed():
		log.Error("stopping, as a part has failed", "error", err)
	}
	return cmp.Or(r.Stop(), err)
}

func (c *serveCommand) logHandler() slog.Handler {
	options := &slog.HandlerOptions{Level: c.LogLevel}
	if c.LogFormat == "json" {
		return slog.NewJSONHandler(os.Stderr, options)
	}
	return slog.NewTextHandler(os.Stderr, options)
}
