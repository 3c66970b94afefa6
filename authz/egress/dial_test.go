package egress_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bdi-router/bdi-router/authz/egress"
)

var opened = []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}

// everyName resolves any name to the same addresses.
type everyName []string

func (r everyName) LookupNetIP(_ context.Context, _, host string) ([]netip.Addr, error) {
	if len(r) == 0 {
		return nil, &net.DNSError{Name: host, Server: "127.0.0.53:53", Err: "no such host"}
	}
	var addrs []netip.Addr
	for _, text := range r {
		addrs = append(addrs, netip.MustParseAddr(text))
	}
	return addrs, nil
}

type server struct {
	*httptest.Server
	connections atomic.Int32
}

func serve(t *testing.T, start func(*httptest.Server), handler http.HandlerFunc) *server {
	s := &server{Server: httptest.NewUnstartedServer(handler)}
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.connections.Add(1)
		}
	}
	start(s.Server)
	t.Cleanup(s.Close)
	return s
}

var plain, secure = (*httptest.Server).Start, (*httptest.Server).StartTLS

func (s *server) at(host string) string { return strings.Replace(s.URL, "127.0.0.1", host, 1) }

func (s *server) trusted() *tls.Config {
	roots := x509.NewCertPool()
	roots.AddCert(s.Certificate())
	return &tls.Config{RootCAs: roots}
}

func hello(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") }

func get(config egress.Config, settings *tls.Config, target string) (string, error) {
	client := egress.New(config).ClientWith(settings)
	defer client.CloseIdleConnections()
	response, err := client.Get(target)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return response.Status + " " + string(body), err
}

func wantFailure(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "127.0.0") {
		t.Errorf("got %v, want %q and no address", err, cause)
	}
}

func TestNameAtAPrivateAddressIsNotDialled(t *testing.T) {
	s := serve(t, secure, hello)
	for _, addr := range []string{"127.0.0.1", "::ffff:127.0.0.1"} {
		_, err := get(egress.Config{Resolver: everyName{addr}}, s.trusted(), s.at("example.com"))
		wantFailure(t, err, "example.com is not at a public address")
	}
	if _, err := get(egress.Config{}, s.trusted(), s.URL); err == nil || !strings.Contains(err.Error(), "--allow-sinks") {
		t.Errorf("a literal address gave %v", err)
	}
	if n := s.connections.Load(); n != 0 {
		t.Errorf("the server saw %d connections", n)
	}
}

func TestOpenedRangeIsDialled(t *testing.T) {
	config := egress.Config{Allow: opened, Resolver: everyName{"::ffff:127.0.0.1"}}
	open, closed := serve(t, plain, hello), serve(t, secure, hello)
	for _, s := range []*server{open, closed} {
		if got, err := get(config, closed.trusted(), s.at("example.com")); got != "200 OK hello" {
			t.Errorf("%s: got %q, %v", s.URL, got, err)
		}
	}
}

func TestFailuresNameTheCauseAndNoAddress(t *testing.T) {
	config := egress.Config{Allow: opened, Resolver: everyName{"127.0.0.1"}}
	s, unencrypted := serve(t, secure, hello), serve(t, plain, hello)
	dropping := serve(t, plain, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	stopped := serve(t, plain, hello)
	stopped.Close()

	for cause, target := range map[string]string{
		"the connection was refused": stopped.at("example.com"),
		"closed before the answer":   dropping.at("example.com"),
		"for another host":           s.at("other.example"),
		"does not speak TLS":         strings.Replace(unencrypted.at("example.com"), "http", "https", 1),
	} {
		_, err := get(config, s.trusted(), target)
		wantFailure(t, err, cause)
	}
	_, err := get(config, nil, s.at("example.com"))
	wantFailure(t, err, "unknown authority")
	_, err = get(egress.Config{Resolver: everyName{}}, nil, s.at("example.com"))
	wantFailure(t, err, "the DNS look-up of example.com failed")
}

func TestRedirectIsNotFollowed(t *testing.T) {
	elsewhere := serve(t, plain, hello)
	s := serve(t, plain, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, elsewhere.URL, http.StatusFound) })
	got, err := get(egress.Config{Allow: opened}, nil, s.URL)
	if !strings.HasPrefix(got, "302") || elsewhere.connections.Load() != 0 {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestResponseIsCapped(t *testing.T) {
	s := serve(t, plain, func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = w.Write(make([]byte, 4096))
		}
	})
	got, err := get(egress.Config{Allow: opened}, nil, s.URL)
	wantFailure(t, err, "longer than 1 MiB")
	if len(got) != len("200 OK ")+egress.MaxResponseBytes {
		t.Errorf("read %d bytes", len(got))
	}
}

// proxy starts a proxy that joins every tunnel to target, whatever is asked
// for, except at the address 127.0.0.2. It reports what was asked.
func proxy(t *testing.T, target *server) (*url.URL, chan string) {
	asked := make(chan string, 8)
	s := serve(t, plain, func(w http.ResponseWriter, r *http.Request) {
		asked <- r.Method + " " + r.RequestURI + " " + r.Header.Get("Proxy-Authorization")
		if strings.HasPrefix(r.RequestURI, "127.0.0.2:") {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		far, err := net.Dial("tcp", target.Listener.Addr().String())
		if err != nil {
			t.Error(err)
			return
		}
		near, _, _ := http.NewResponseController(w).Hijack()
		defer near.Close()
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() {
			_, _ = io.Copy(far, near)
			far.Close()
		}()
		_, _ = io.Copy(near, far)
	})
	return &url.URL{Scheme: "http", Host: s.Listener.Addr().String(), User: url.UserPassword("me", "pw")}, asked
}

func TestProxyGetsOnlyCheckedAddresses(t *testing.T) {
	s := serve(t, secure, hello)
	via, asked := proxy(t, s)
	_, port, _ := net.SplitHostPort(s.Listener.Addr().String())
	config := egress.Config{Proxy: via, Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/30")}}

	config.Resolver = everyName{"127.0.0.9", "127.0.0.2", "127.0.0.1"}
	if got, err := get(config, s.trusted(), s.at("example.com")); got != "200 OK hello" {
		t.Fatalf("got %q, %v", got, err)
	}
	for _, addr := range []string{"127.0.0.2", "127.0.0.1"} {
		if got, want := <-asked, "CONNECT "+addr+":"+port+" Basic bWU6cHc="; got != want {
			t.Errorf("the proxy got %q, want %q", got, want)
		}
	}

	config.Resolver = everyName{"127.0.0.2"}
	_, err := get(config, s.trusted(), s.at("example.com"))
	wantFailure(t, err, "the router's proxy gave no connection: it answered 502")
}
