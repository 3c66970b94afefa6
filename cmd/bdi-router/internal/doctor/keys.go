package doctor

import (
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/bdi-router/bdi-router/router"
	"github.com/bdi-router/bdi-router/router/datadir"
)

// renewAhead is how long before its end a certificate is warned of.
const renewAhead = 21 * 24 * time.Hour

// named is a file, and what the operator knows it as.
type named struct{ name, path string }

func checkStoreKey(c router.Config) []Finding {
	const check = "store key"
	keys, err := c.EncryptionKeys()
	if err == nil {
		err = keys.Check(datadir.Store(c.Data, c.Clustered()))
	}
	switch {
	case err != nil:
		return []Finding{Fail.of(check, "%v", err)}
	case keys.Key == "":
		return nil
	}
	return []Finding{OK.of(check, "it fits the store")}
}

// checkKeyFiles lets a group read, as that is how secrets are commonly mounted.
func checkKeyFiles(c router.Config) (findings []Finding) {
	if runtime.GOOS == "windows" {
		return nil // modes say nothing there
	}
	files := []named{
		{"--tls-key", c.TLSKey}, {"--ishare-key", c.ISHAREKey}, {"--cluster-secret-file", c.ClusterSecretFile},
		{"--encryption-key-file", c.EncryptionKeyFile}, {"--old-encryption-key-file", c.OldEncryptionKeyFile},
	}
	if datadir.Exists(c.Data) {
		files = append(files, named{"--data", c.Data}, named{"the signing key", filepath.Join(c.Data, "signing-key")})
	}
	for _, file := range files {
		check := "mode of " + file.name
		switch info, err := os.Stat(file.path); {
		case file.path == "":
		case err != nil:
			findings = append(findings, Fail.of(check, "%v; check the path, and run doctor as the router's user", err))
		case info.Mode().Perm()&0o007 != 0:
			findings = append(findings, Fail.of(check, "%04o lets every user in; run chmod o= %s", info.Mode().Perm(), file.path))
		default:
			findings = append(findings, OK.of(check, "%04o", info.Mode().Perm()))
		}
	}
	return findings
}

func checkCertificates(c router.Config) (findings []Finding) {
	for _, file := range []named{{"--tls-cert", c.TLSCert}, {"--ishare-cert", c.ISHARECert}, {"--association-cert", c.AssociationCert}} {
		if file.path != "" {
			findings = append(findings, checkCertificate(file, time.Now()))
		}
	}
	return findings
}

// checkCertificate judges the first in a file, which in a chain is the holder's own.
func checkCertificate(file named, now time.Time) Finding {
	const remedy = "get a new one, and restart the router"
	check := "expiry of " + file.name
	text, err := os.ReadFile(file.path)
	if err != nil {
		return Fail.of(check, "%v; check the path, and run doctor as the router's user", err)
	}
	block, rest := pem.Decode(text)
	for block != nil && block.Type != "CERTIFICATE" {
		block, rest = pem.Decode(rest)
	}
	if block == nil {
		return Fail.of(check, "%s holds no certificate; give one in PEM", file.path)
	}
	switch certificate, err := x509.ParseCertificate(block.Bytes); {
	case err != nil:
		return Fail.of(check, "%v; %s", err, remedy)
	case now.Before(certificate.NotBefore):
		return Fail.of(check, "it is not valid until %s; check this machine's clock", certificate.NotBefore.Format(time.RFC3339))
	case now.After(certificate.NotAfter):
		return Fail.of(check, "it expired on %s; %s", certificate.NotAfter.Format(time.DateOnly), remedy)
	case now.Add(renewAhead).After(certificate.NotAfter):
		return Warn.of(check, "it expires on %s; %s", certificate.NotAfter.Format(time.DateOnly), remedy)
	default:
		return OK.of(check, "valid until %s", certificate.NotAfter.Format(time.DateOnly))
	}
}
