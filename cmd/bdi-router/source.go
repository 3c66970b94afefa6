package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/bdi-router/bdi-router/api/source"
	"github.com/bdi-router/bdi-router/router/serving"
)

// finishDownloads is how long requests under way get when a source stops.
const finishDownloads = 10 * time.Second

type sourceCommand struct {
	connection
	Dir string `arg:"" help:"The folder to serve."`

	Listen       string `env:"BDI_ROUTER_SOURCE_LISTEN" default:"127.0.0.1:8081" help:"Where to serve."`
	PublicURL    string `env:"BDI_ROUTER_SOURCE_PUBLIC_URL" name:"public-url" placeholder:"URL" help:"Where consumers reach the top of the folder."`
	TLSCert      string `env:"BDI_ROUTER_SOURCE_TLS_CERT" name:"tls-cert" and:"tls" placeholder:"FILE" help:"The certificate chain, in PEM."`
	TLSKey       string `env:"BDI_ROUTER_SOURCE_TLS_KEY" name:"tls-key" and:"tls" placeholder:"FILE" help:"Its private key, in PEM."`
	BehindProxy  bool   `env:"BDI_ROUTER_SOURCE_BEHIND_PROXY" help:"A proxy provides TLS, so the source may listen beyond loopback without it."`
	AllowLimited bool   `env:"BDI_ROUTER_SOURCE_ALLOW_LIMITED" help:"Serve whole files to consumers whose grant is limited to identifiers."`
}

func (c *sourceCommand) Run(ctx context.Context, r *remote) error {
	ctx, stop := untilSignal(ctx)
	defer stop()
	root, err := os.OpenRoot(c.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	listener, ownURL, err := c.listen()
	if err != nil {
		return err
	}
	defer listener.Close()
	log, publicURL := slog.New(slog.NewTextHandler(os.Stderr, nil)), cmp.Or(c.PublicURL, ownURL)
	guarded, err := source.Guard(source.Config{Router: r, PublicURL: publicURL, AllowLimited: c.AllowLimited, Log: log}, source.Folder(root))
	if err != nil {
		return fmt.Errorf("--public-url: %w", err)
	}
	me, err := r.WhoAmI(ctx)
	if err != nil {
		return err
	}
	log.Info("ready", "url", publicURL, "listen", listener.Addr().String(), "publisher", me.Party)
	return serving.Until(ctx, &http.Server{
		Handler: guarded, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		ReadTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
	}, listener, finishDownloads)
}

// listen returns the listener and its own URL.
func (c *sourceCommand) listen() (net.Listener, string, error) {
	protection := serving.Protection{CertFile: c.TLSCert, KeyFile: c.TLSKey, BehindProxy: c.BehindProxy}
	at, err := protection.Check("listen", c.Listen)
	if err != nil {
		return nil, "", err
	}
	if c.PublicURL == "" && (c.BehindProxy || !at.IP.IsLoopback()) {
		return nil, "", errors.New("give --public-url, such as https://terminal.example: links are compared with it")
	}
	secured, err := protection.TLS()
	if err != nil {
		return nil, "", err
	}
	listener, err := net.ListenTCP("tcp", at)
	if err != nil {
		return nil, "", fmt.Errorf("--listen: %w", err)
	}
	if secured == nil {
		return listener, "http://" + listener.Addr().String(), nil
	}
	return tls.NewListener(listener, secured), "https://" + listener.Addr().String(), nil
}
