package router

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"strings"
	"time"

	"golang.org/x/net/netutil"

	"github.com/bdi-router/bdi-router/api/rest"
	"github.com/bdi-router/bdi-router/router/descriptors"
	"github.com/bdi-router/bdi-router/router/serving"
)

// finishCalls is how long calls under way get when the router stops.
const finishCalls = 10 * time.Second

// serveHTTP serves the REST door, and passes WebSocket connections to the broker.
func (w *wiring) serveHTTP(ctx context.Context) error {
	quiet := slog.NewLogLogger(w.config.Log.Handler(), slog.LevelDebug)
	door, websocket := rest.Handler(w.API), httputil.NewSingleHostReverseProxy(w.Broker.WebSocket())
	websocket.ErrorLog = quiet
	if err := w.mountConsole(door); err != nil {
		return err
	}
	server := &http.Server{
		Handler: http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			if strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
				r.URL.Path, r.URL.RawPath = "/", "" // other paths are for MQTT and leaf nodes
				websocket.ServeHTTP(rw, r)
				return
			}
			door.ServeHTTP(rw, r)
		}),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 5 * time.Minute, IdleTimeout: 2 * time.Minute,
		MaxHeaderBytes: 64 << 10, ErrorLog: slog.NewLogLogger(w.config.Log.Handler(), slog.LevelWarn),
	}
	listener := netutil.LimitListener(w.listener, descriptors.HTTP())
	if w.tls != nil {
		settings := w.tls.Clone()
		settings.NextProtos = []string{"h2", "http/1.1"}
		listener = tls.NewListener(listener, settings)
	}
	return serving.Until(ctx, server, listener, finishCalls)
}
