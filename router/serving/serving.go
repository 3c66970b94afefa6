// Package serving holds what every server of this program does alike: it
// listens beyond loopback only with TLS or behind a proxy that provides it, and
// it stops within a bounded time. Errors name the flags, which the commands share.
package serving

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"time"
)

// Protection is what keeps a server's traffic from being read on its way.
type Protection struct {
	CertFile, KeyFile string
	BehindProxy       bool
}

// Check resolves a flag's address, and refuses one that would be exposed.
func (p Protection) Check(flag, address string) (*net.TCPAddr, error) {
	at, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--%s: %w", flag, err)
	}
	if !at.IP.IsLoopback() && p.CertFile == "" && !p.BehindProxy {
		return nil, fmt.Errorf("--%s %s reaches beyond loopback, which needs TLS: give --tls-cert and --tls-key, or --behind-proxy if a proxy provides it", flag, address)
	}
	return at, nil
}

// TLS returns nil if there is no certificate.
func (p Protection) TLS() (*tls.Config, error) {
	if p.CertFile == "" {
		return nil, nil
	}
	certificate, err := tls.LoadX509KeyPair(p.CertFile, p.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}, nil
}

// Until serves until ctx ends, and breaks off the requests that then take longer than grace.
func Until(ctx context.Context, server *http.Server, listener net.Listener, grace time.Duration) error {
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener) }()
	select {
	case err := <-served:
		return err
	case <-ctx.Done():
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	if server.Shutdown(ctx) != nil {
		return server.Close()
	}
	return nil
}
