package authz

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/go-json-experiment/json"
)

// Keys are the router's ES256 signing keys. The newest signs, and all verify.
type Keys struct {
	ring atomic.Pointer[keyRing]
}

// keyRing is one set of keys. It never changes once built.
type keyRing struct {
	signer   *ecdsa.PrivateKey
	signerID string
	public   map[string]*ecdsa.PublicKey
	jwks     []byte
}

// NewKeys returns the set that holds one P-256 key.
func NewKeys(signer *ecdsa.PrivateKey) (*Keys, error) {
	keys := new(Keys)
	if err := keys.Replace(signer); err != nil {
		return nil, err
	}
	return keys, nil
}

// Replace swaps the whole set. Once it returns, tokens signed by a key that was
// left out are refused, even those that were accepted before.
func (k *Keys) Replace(signer *ecdsa.PrivateKey, earlier ...*ecdsa.PublicKey) error {
	ring := &keyRing{signer: signer, public: map[string]*ecdsa.PublicKey{}}
	var set jwkSet
	for _, key := range append([]*ecdsa.PublicKey{&signer.PublicKey}, earlier...) {
		published, err := newJWK(key)
		if err != nil {
			return err
		}
		ring.public[published.ID] = key
		set.Keys = append(set.Keys, published)
	}
	ring.signerID = set.Keys[0].ID
	var err error
	if ring.jwks, err = json.Marshal(set); err != nil {
		return fmt.Errorf("encode the key set: %w", err)
	}
	k.ring.Store(ring)
	return nil
}

// Signer returns the public half of the key that signs.
func (k *Keys) Signer() *ecdsa.PublicKey { return &k.ring.Load().signer.PublicKey }

// Secret returns the private scalar of the key that signs.
func (k *Keys) Secret() ([]byte, error) { return k.ring.Load().signer.Bytes() }

// Has reports whether the key with this id verifies.
func (k *Keys) Has(id string) bool { return k.ring.Load().public[id] != nil }

// KeyID names the key with this uncompressed point. It is in hex, so that no
// command takes it for a flag.
func KeyID(point []byte) string {
	sum := sha256.Sum256(point)
	return hex.EncodeToString(sum[:12])
}

// JWKS returns the public keys as a JSON Web Key Set.
func (k *Keys) JWKS() []byte { return slices.Clone(k.ring.Load().jwks) }

type jwkSet struct {
	Keys []jwk `json:"keys"`
}

type jwk struct {
	Type      string `json:"kty"`
	Curve     string `json:"crv"`
	X         string `json:"x"`
	Y         string `json:"y"`
	ID        string `json:"kid"`
	Use       string `json:"use"`
	Algorithm string `json:"alg"`
}

func newJWK(key *ecdsa.PublicKey) (jwk, error) {
	if key.Curve != elliptic.P256() {
		return jwk{}, errors.New("a signing key must be on the curve P-256")
	}
	point, err := key.Bytes()
	if err != nil {
		return jwk{}, fmt.Errorf("encode a signing key: %w", err)
	}
	encode := base64.RawURLEncoding.EncodeToString
	x, y := encode(point[1:33]), encode(point[33:])
	return jwk{Type: "EC", Curve: "P-256", X: x, Y: y, ID: KeyID(point), Use: "sig", Algorithm: "ES256"}, nil
}
