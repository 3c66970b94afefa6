package acceptance

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bdi-router/bdi-router/router/routertest"
)

// proxyScene runs a proxy with the configuration in docs/sources.md, with TLS
// from the consumer to the proxy and from there to the router.
type proxyScene struct {
	*linkScene
	t             *testing.T
	program, dir  string
	address       string
	front, origin *httptest.Server // the router's TLS, and the source's own server
}

func newProxyScene(t *testing.T, name string) *proxyScene {
	program, err := exec.LookPath(name)
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/" + name) // on Debian, only root's PATH has this folder
	}
	if err != nil {
		t.Skip(name, "is not installed")
	}
	t.Parallel()
	p := &proxyScene{t: t, program: program, dir: t.TempDir(), address: routertest.FreeAddress(t)}
	p.linkScene = newLinkScene(t, "https://"+p.address)
	transport := &http.Transport{DisableKeepAlives: true}
	p.front = httptest.NewTLSServer(&httputil.ReverseProxy{Transport: transport, Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host, r.Out.Header = "http", p.Address.String(), r.In.Header
	}})
	t.Cleanup(p.front.Close)
	p.origin = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "%s for %s, limited %s", r.RequestURI, r.Header.Values("Bdi-Consumer"), r.Header.Values("Bdi-Limited"))
	}))
	t.Cleanup(p.origin.Close)
	key, err := x509.MarshalPKCS8PrivateKey(p.front.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	p.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	p.write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.front.Certificate().Raw})))
	return p
}

func (p *proxyScene) write(name, text string) string {
	path := filepath.Join(p.dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		p.t.Fatal(err)
	}
	return path
}

// documented returns the page's block in a language, with this scene's addresses and files.
func (p *proxyScene) documented(language string, replacements ...string) string {
	page, err := os.ReadFile("../../docs/sources.md")
	if err != nil {
		p.t.Fatal(err)
	}
	_, block, _ := strings.Cut(string(page), "```"+language+"\n")
	block, _, _ = strings.Cut(block, "```")
	block = strings.NewReplacer(append(replacements,
		"https://router.example", p.front.URL, "https://terminal.example", "https://"+p.address, "terminal.example", "127.0.0.1",
		"http://127.0.0.1:9000", p.origin.URL, "/etc/ssl/terminal", p.dir)...).Replace(block)
	if block == "" || strings.Contains(block, ".example") {
		p.t.Fatalf("the %s block is missing, or names a host that is not the test's:\n%s", language, block)
	}
	return block
}

func (p *proxyScene) start(args ...string) {
	var output bytes.Buffer
	proxy := exec.CommandContext(p.t.Context(), p.program, args...)
	proxy.Dir, proxy.Stdout, proxy.Stderr = p.dir, &output, &output
	proxy.Env = []string{"SSL_CERT_FILE=" + filepath.Join(p.dir, "cert.pem")}
	if err := proxy.Start(); err != nil {
		p.t.Fatal(err)
	}
	p.t.Cleanup(func() {
		if err := proxy.Wait(); p.t.Failed() {
			p.t.Logf("%s: %v\n%s", p.program, err, &output)
		}
	})
	routertest.Eventually(p.t, "the proxy to ask for a token", func() bool {
		status, _ := p.fetch("GET", p.n.Data.Link, "")
		return status == http.StatusUnauthorized
	})
}

// fetch returns the status and body, or zero and the error.
func (p *proxyScene) fetch(method, link, token string, headers ...string) (int, string) {
	request, err := http.NewRequestWithContext(p.t.Context(), method, link, nil)
	if err != nil {
		p.t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+token)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	answer, err := p.front.Client().Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	if err != nil {
		return 0, err.Error()
	}
	return answer.StatusCode, string(body)
}

func (p *proxyScene) play() {
	token, link := p.token(), p.n.Data.Link
	parsed, err := url.Parse(link)
	if err != nil {
		p.t.Fatal(err)
	}
	uri, other := parsed.RequestURI(), "https://"+p.address+"/events/other"
	expect := func(want int, method, link string, headers ...string) string {
		p.t.Helper()
		status, body := p.fetch(method, link, token, headers...)
		if status != want {
			p.t.Errorf("%s %s with %q: got %d %s, want %d", method, link, headers, status, body, want)
		}
		return body
	}
	if got := expect(http.StatusOK, "GET", link, "Bdi-Consumer", "another", "Bdi-Limited", "x"); got != uri+" for ["+p.forwarder.ID+"], limited [false]" {
		p.t.Errorf("the server got %s", got)
	}
	expect(http.StatusOK, "HEAD", link)
	expect(http.StatusForbidden, "POST", link, "X-Original-Method", "GET", "X-Forwarded-Method", "GET")
	expect(http.StatusForbidden, "GET", link+"&source=another")
	expect(http.StatusForbidden, "GET", other)
	expect(http.StatusForbidden, "GET", other, nginxStyle("GET", link)...)
	expect(http.StatusForbidden, "GET", other, traefikStyle("GET", p.address, uri)...)
	p.terminal.Act(p.sub, "pause")
	expect(http.StatusForbidden, "GET", link)
	p.terminal.Act(p.sub, "resume")
	expect(http.StatusOK, "GET", link)
	p.front.Close()
	expect(http.StatusInternalServerError, "GET", link)
}

func TestSourceBehindNginx(t *testing.T) {
	p := newProxyScene(t, "nginx")
	server := p.documented("nginx", "listen 443", "listen "+p.address,
		"proxy_ssl_name router.example", "proxy_ssl_name "+p.front.Certificate().DNSNames[0],
		"/etc/ssl/certs/ca-certificates.crt", filepath.Join(p.dir, "cert.pem"))
	p.start("-p", p.dir, "-e", "stderr", "-c", p.write("nginx.conf", `
		daemon off; master_process off; pid nginx.pid; events {}
		http {
			access_log off; client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
			`+server+`}`))
	p.play()
}

func TestSourceBehindTraefik(t *testing.T) {
	p := newProxyScene(t, "traefik")
	p.start("--global.checkNewVersion=false", "--global.sendAnonymousUsage=false",
		"--entryPoints.websecure.address="+p.address, "--providers.file.filename="+p.write("source.yml", p.documented("yaml")))
	p.play()
}
