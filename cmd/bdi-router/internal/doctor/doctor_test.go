package doctor_test

import (
	"crypto/x509"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/authz/ishare/isharetest"
	"github.com/bdi-router/bdi-router/authz/oidc"
	"github.com/bdi-router/bdi-router/authz/registers"
	"github.com/bdi-router/bdi-router/cmd/bdi-router/internal/doctor"
	"github.com/bdi-router/bdi-router/router"
	"github.com/bdi-router/bdi-router/router/federation"
	"github.com/bdi-router/bdi-router/router/routertest"
)

// expect wants a line for each text, and no other failure.
func expect(t *testing.T, c router.Config, texts ...string) {
	t.Helper()
	var lines []string
	for _, finding := range doctor.Examine(t.Context(), c) {
		lines = append(lines, finding.String())
	}
	report := strings.Join(lines, "\n") + "\n"
	for _, text := range texts {
		if !strings.Contains(report, text) {
			t.Errorf("no %q in:\n%s", text, report)
		}
	}
	if strings.Count(report, "FAIL") != strings.Count(strings.Join(texts, ""), "FAIL") || strings.Contains(report, "hush") {
		t.Errorf("another failure, or a secret, is in:\n%s", report)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fresh(t *testing.T) router.Config {
	c := router.Defaults()
	c.Data = filepath.Join(t.TempDir(), "data")
	return c
}

func start(t *testing.T, change ...func(*router.Config)) *routertest.Router {
	return routertest.Start(t, append(change, func(c *router.Config) { c.Data = fresh(t).Data })...)
}

func files(t *testing.T, folder string) map[string]string {
	found := map[string]string{}
	must(t, filepath.Walk(folder, func(path string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			found[path] = fmt.Sprint(info.Size(), info.Mode(), info.ModTime())
		}
		return err
	}))
	return found
}

func TestASoundRouterPassesRunningOrNotAndIsLeftAsItWas(t *testing.T) {
	t.Parallel()
	r := start(t)
	expect(t, r.Config, "ok    settings", "ok    data folder", "ok    clock", "disk sync: one takes")
	r.Shutdown()
	before := files(t, r.Config.Data)
	expect(t, r.Config, "ok    settings", "ok    mode of --data: 0700")
	if after := files(t, r.Config.Data); !maps.Equal(before, after) {
		t.Errorf("the folder was %v, and is %v", before, after)
	}
}

func TestNoFolderIsMade(t *testing.T) {
	t.Parallel()
	c := fresh(t)
	c.DiskBudget = 1 << 59
	expect(t, c, "warn  data folder", "warn  disk space")
	if left, err := os.ReadDir(filepath.Dir(c.Data)); err != nil || len(left) > 0 {
		t.Errorf("it left %v: %v", left, err)
	}
}

func TestWrongSettingsAreNamed(t *testing.T) {
	t.Parallel()
	for text, change := range map[string]func(*router.Config){
		"--login-life must": func(c *router.Config) { c.LoginLife = time.Second },
		"--metrics-listen :9464 reaches beyond loopback": func(c *router.Config) { c.MetricsListen = ":9464" },
		"--otlp-endpoint must":                           func(c *router.Config) { c.OTLPEndpoint = "hush" },
		"--otlp-header must":                             func(c *router.Config) { c.OTLPHeaders = []string{"hush"} },
		"--trace-share must":                             func(c *router.Config) { c.TraceShare = 2 },
	} {
		c := fresh(t)
		change(&c)
		expect(t, c, "FAIL  settings: "+text)
	}
}

func TestFaultsInTheFolder(t *testing.T) {
	t.Parallel()
	key := filepath.Join(t.TempDir(), "key")
	must(t, os.WriteFile(key, []byte(strings.Repeat("hush", 8)), 0o600))
	r := start(t, func(c *router.Config) { c.EncryptionKeyFile = key })
	r.Shutdown()
	c, later := r.Config, time.Now().Add(time.Hour)
	expect(t, c, "ok    store key")
	must(t, os.WriteFile(key, []byte(strings.Repeat("hush", 9)), 0o600))
	must(t, os.Chmod(filepath.Join(c.Data, "signing-key"), 0o644))
	must(t, os.Chtimes(filepath.Join(c.Data, "format"), later, later))
	must(t, os.Remove(filepath.Join(c.Data, "id-secret")))
	expect(t, c, "FAIL  store key", "FAIL  mode of the signing key: 0644", "FAIL  clock: it is", "FAIL  data folder", "id-secret is missing")
}

func TestCertificatesExpire(t *testing.T) {
	t.Parallel()
	authority := isharetest.NewAuthority()
	for verdict, days := range map[string]int{"FAIL": -1, "warn": 7, "ok  ": 90} {
		c := fresh(t)
		c.TLSCert, c.TLSKey = isharetest.Files(t, authority.Issue("router", func(cert *x509.Certificate) { cert.NotAfter = time.Now().AddDate(0, 0, days) }))
		expect(t, c, verdict+"  expiry of --tls-cert")
	}
}

func TestServers(t *testing.T) {
	t.Parallel()
	c, peer, parties := fresh(t), start(t), authz.Mandate{"elsewhere"}
	association := isharetest.StartAssociation(t, isharetest.Dialects[0])
	association.Configure(&c.Registers, time.Now)
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"issuer":"http://%s","jwks_uri":%q}`, r.Host, peer.URL+"/.well-known/jwks.json")
	}))
	defer provider.Close()
	broken := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Date", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat))
		w.WriteHeader(http.StatusBadGateway)
	}))
	defer broken.Close()
	c.OIDCIssuers = []oidc.Config{{Issuer: provider.URL, Audience: "router", Parties: parties}}
	c.Peers = []federation.PeerConfig{{Name: "port", URL: peer.URL, Parties: parties}}
	expect(t, c, "ok    the Association Register", "signing keys: 1", "ok    peer port", peer.Issuer.ID(), "ok    clock against peer port")

	association.SetStatus(isharetest.RouterParty, "Revoked")
	c.OIDCIssuers[0].Issuer += "/other"
	c.Peers[0].ID = "urn:bdi-router:another"
	c.Lookups = []registers.Lookup{{Name: "score", URL: broken.URL + "/{party}?key=hush"}}
	expect(t, c, "FAIL  the Association Register: it does not list", "FAIL  OIDC provider", "FAIL  peer port: router port calls itself",
		"FAIL  look-up score", "FAIL  clock against look-up score: this machine is", "s behind")
}
