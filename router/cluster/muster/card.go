package muster

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"math/big"
	"time"

	"github.com/go-json-experiment/json"
)

// serverName is in every node's certificate, as a node may be reached by any address.
const serverName = "node.bdi-router.invalid"

// Standing is what a node's data folder is to the cluster.
type Standing string

// The standings.
const (
	Empty  Standing = "empty"  // it takes the router's identity from the others
	Seed   Standing = "seed"   // it is that of a router that ran alone, and can found a cluster
	Member Standing = "member" // it has joined
)

// Card is what a node says of itself, in its certificate.
type Card struct {
	Name     string   `json:"name"`
	Standing Standing `json:"standing"`
	Keys     string   `json:"keys,omitzero"` // a hash of the router's identity, unless it is Empty

	// These must be the same on every node.
	Nodes      int    `json:"nodes"`
	Partitions int    `json:"partitions"`
	URL        string `json:"url"`

	Life    string `json:"life"`             // tells the process from any other
	Running bool   `json:"running,omitzero"` // it has passed the muster
}

// authority signs certificates with a key that the cluster's secret gives.
type authority struct {
	key         ed25519.PrivateKey
	certificate *x509.Certificate
	pool        *x509.CertPool
}

// Certificates never expire, so that no clock can part the nodes.
var notBefore, notAfter = time.Unix(0, 0), time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

func newAuthority(secret string) (*authority, error) {
	seed, err := hkdf.Key(sha256.New, []byte(secret), nil, "the authority of a bdi-router's nodes", ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	a := &authority{key: ed25519.NewKeyFromSeed(seed), pool: x509.NewCertPool()}
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "bdi-router nodes"}, NotBefore: notBefore, NotAfter: notAfter,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, a.key.Public(), a.key)
	if err == nil {
		a.certificate, err = x509.ParseCertificate(der)
	}
	if err != nil {
		return nil, err
	}
	a.pool.AddCert(a.certificate)
	return a, nil
}

func (a *authority) issue(card Card) (*tls.Certificate, error) {
	text, err := json.Marshal(card)
	if err != nil {
		return nil, err
	}
	public, private, _ := ed25519.GenerateKey(nil) // the system's randomness never fails
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{CommonName: string(text)}, DNSNames: []string{serverName}, NotBefore: notBefore, NotAfter: notAfter,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, a.certificate, public, a.key)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}, err
}

func readCard(certificate *x509.Certificate) (card Card, err error) {
	return card, json.Unmarshal([]byte(certificate.Subject.CommonName), &card)
}
