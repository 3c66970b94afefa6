package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"

	"github.com/bdi-router/bdi-router/api/wire"
)

// deadSinks are webhooks on one listener. By their number they hang, answer
// 503, or drop the connection.
type deadSinks struct{ server *http.Server }

func (g *rig) deadSinks() (deadSinks, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return deadSinks{}, err
	}
	server := &http.Server{Addr: listener.Addr().String(), Handler: http.HandlerFunc(playDead)}
	go func() { _ = server.Serve(listener) }() // ends at Close
	g.closers = append(g.closers, server.Close)
	return deadSinks{server}, nil
}

func playDead(w http.ResponseWriter, r *http.Request) {
	// Only after the body does the server notice that the router has hung up.
	_, _ = io.Copy(io.Discard, r.Body)
	switch n, err := strconv.Atoi(r.URL.Path[1:]); {
	case err != nil:
		w.WriteHeader(http.StatusNoContent)
	case n%3 == 0:
		<-r.Context().Done()
	case n%3 == 1:
		w.WriteHeader(http.StatusServiceUnavailable)
	default:
		panic(http.ErrAbortHandler)
	}
}

// survivor is the one that works. What it gets is not counted.
func (d deadSinks) survivor() wire.Sink {
	return wire.Sink{Type: wire.Webhook, URL: "http://" + d.server.Addr + "/survivor"}
}

func (d deadSinks) sink(n int) wire.Sink {
	return wire.Sink{Type: wire.Webhook, URL: fmt.Sprintf("http://%s/%d", d.server.Addr, n)}
}
