package egress

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"time"
)

const (
	// MaxResponseBytes is the longest body that HTTPClient reads.
	MaxResponseBytes = 1 << 20

	maxHeaderBytes = 64 << 10
	requestTimeout = 30 * time.Second
	idleTimeout    = 30 * time.Second
)

// HTTPClient returns a client that dials through the guard. It hands back a
// redirect unfollowed, gives up after 30 seconds, and fails to read a body past
// MaxResponseBytes.
func (g *Guard) HTTPClient() *http.Client {
	return &http.Client{Timeout: requestTimeout, CheckRedirect: NoRedirect, Transport: cappedTransport{g.Transport(nil)}}
}

// NoRedirect is the CheckRedirect of a client that follows none.
func NoRedirect(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

// Transport is that of HTTPClient, without its limit on a body, and with these
// TLS settings unless nil. Its errors may name addresses: word them with Cause.
func (g *Guard) Transport(settings *tls.Config) *http.Transport {
	if settings == nil {
		settings = &tls.Config{}
	}
	return &http.Transport{
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			return g.Dial(ctx, address, nil)
		},
		DialTLSContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			return g.Dial(ctx, address, settings)
		},
		IdleConnTimeout:        idleTimeout,
		MaxResponseHeaderBytes: maxHeaderBytes,
	}
}

type cappedTransport struct{ *http.Transport }

func (t cappedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.Transport.RoundTrip(request)
	if err != nil {
		return nil, shield(err)
	}
	response.Body = cappedBody{http.MaxBytesReader(nil, response.Body, MaxResponseBytes)}
	return response, nil
}

type cappedBody struct{ io.ReadCloser }

func (b cappedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return n, &failure{cause: "the answer is longer than 1 MiB", err: err}
	}
	if errors.Is(err, io.EOF) {
		return n, io.EOF
	}
	return n, shield(err)
}
