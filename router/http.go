package router

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"strings"
	"time"

	"golang.org/x/net/netutil"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/rest"
	"github.com/bdi-router/bdi-router/router/descriptors"
	"github.com/bdi-router/bdi-router/router/serving"
)

const (
	// finishCalls is how long calls under way get when the router stops.
	finishCalls = 10 * time.Second

	// startPatience is how long a call waits for a router that is starting.
	startPatience = time.Second
)

var errStarting = problem.Unavailable.New("the router is starting, or waits for its other nodes; try again").After(time.Second)

// porch takes calls from the moment that the router listens, as a node may wait long for the others.
type porch struct {
	opened chan struct{}
	door   http.Handler // set before opened is closed
	stop   func() error
}

func (p *porch) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	select {
	case <-p.opened:
	default:
		if r.URL.Path == "/healthz" {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"status":"ok"}`)
			return
		}
		select {
		case <-p.opened:
		case <-time.After(startPatience):
			rest.Refuse(w, errStarting)
			return
		}
	}
	p.door.ServeHTTP(w, r)
}

func (w *wiring) openPorch(context.Context) error {
	w.porch = &porch{opened: make(chan struct{})}
	w.porch.stop = w.runPart(w.serveHTTP)
	return nil
}

// openHTTP serves the REST door and the console, and passes WebSocket connections to the broker.
func (w *wiring) openHTTP() error {
	door, websocket := rest.Handler(w.API), httputil.NewSingleHostReverseProxy(w.Broker.WebSocket())
	websocket.ErrorLog = slog.NewLogLogger(w.config.Log.Handler(), slog.LevelDebug)
	if err := w.mountConsole(door); err != nil {
		return err
	}
	w.porch.door = http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
			r.URL.Path, r.URL.RawPath = "/", "" // other paths are for MQTT and leaf nodes
			websocket.ServeHTTP(rw, r)
			return
		}
		door.ServeHTTP(rw, r)
	})
	close(w.porch.opened)
	// Calls end before the parts that they use. The porch's own turn to stop gives the error.
	w.onStop(func() { _ = w.porch.stop() })
	return nil
}

func (w *wiring) serveHTTP(ctx context.Context) error {
	server := &http.Server{
		Handler:           w.porch,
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
