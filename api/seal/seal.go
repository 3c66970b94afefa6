// Package seal proves that a notification comes from its owner's router, after
// it has crossed to another.
//
// A seal is a JWT over the root of a hash tree, whose leaves are notifications
// in canonical JSON (RFC 8785). Each notification carries the seal and its own
// path to the root, so it can be checked alone, while one signature serves many.
// The cursor is not sealed: each router gives its own.
package seal

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/MicahParks/keyfunc/v3"
	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/sync/errgroup"
)

// tokenType is the typ header of a seal.
const tokenType = "bdi-seal+jwt"

// The leaves under one seal weigh the cost of a signature against the length of each path.
const (
	depth  = 7
	leaves = 1 << depth
)

var encoding = base64.RawURLEncoding

// Claims are what the owner's router states in a seal.
type Claims struct {
	jwt.RegisteredClaims
	Subscription string `json:"subscription"`
	Root         string `json:"root"`
}

// Signer returns a JWT of a type.
type Signer func(typ string, claims jwt.Claims) (string, error)

// Batch returns a JSON array of these CloudEvents, each with its seal. It
// calls encode and sign on all cores at once.
func Batch[E any](events []E, encode func(E) []byte, claims Claims, sign Signer) ([]byte, error) {
	groups := slices.Collect(slices.Chunk(events, leaves))
	pieces := make([][]byte, len(groups))
	var sealing errgroup.Group
	sealing.SetLimit(runtime.GOMAXPROCS(0))
	for i, group := range groups {
		sealing.Go(func() (err error) {
			texts := make([][]byte, len(group))
			for j, event := range group {
				texts[j] = encode(event)
			}
			pieces[i], err = sealGroup(texts, claims, sign)
			return err
		})
	}
	if err := sealing.Wait(); err != nil {
		return nil, err
	}
	if len(pieces) == 0 {
		return []byte("[]"), nil
	}
	pieces[0][0] = '['
	return slices.Concat(append(pieces, []byte("]"))...), nil
}

// sealGroup returns CloudEvents under one seal, each after a comma.
func sealGroup(events [][]byte, claims Claims, sign Signer) ([]byte, error) {
	var (
		splitter Splitter
		h        hasher
		size     int
	)
	hashes := make([]hash, len(events))
	for i, event := range events {
		p, err := splitter.split(event)
		if err != nil {
			return nil, err
		}
		if hashes[i], err = h.leaf(p.Content); err != nil {
			return nil, err
		}
	}
	root, paths := grow(hashes)
	claims.Root = encoding.EncodeToString(root[:])
	token, err := sign(tokenType, claims)
	if err != nil {
		return nil, err
	}
	for i, event := range events {
		size += len(",") + len(event) + len(token) + encoding.EncodedLen(len(paths[i])) + attachBytes
	}
	sealed := make([]byte, 0, size)
	for i, event := range events {
		sealed = attach(append(sealed, ','), event, token, encoding.EncodeToString(paths[i]))
	}
	return sealed, nil
}

// Checker checks seals. It is quick on notifications that share one, and is not
// for concurrent use.
type Checker struct {
	// Key finds the key that a seal names.
	Key jwt.Keyfunc

	hasher hasher
	token  string // the last that held
	claims *Claims
}

// NewChecker returns a checker for the router with this JSON Web Key Set.
func NewChecker(jwks []byte) (*Checker, error) {
	keys, err := keyfunc.NewJWKSetJSON(jwks)
	if err != nil {
		return nil, fmt.Errorf("the keys are not a JSON Web Key Set: %w", err)
	}
	return &Checker{Key: keys.Keyfunc}, nil
}

// Check returns what the owner's router stated of a CloudEvent in JSON.
func (c *Checker) Check(event []byte) (*Claims, error) {
	p, err := new(Splitter).split(event)
	if err != nil {
		return nil, fmt.Errorf("the notification is not a CloudEvent in JSON: %w", err)
	}
	return c.CheckParts(&p)
}

// CheckParts is Check for a CloudEvent that has been taken apart.
func (c *Checker) CheckParts(p *Parts) (*Claims, error) {
	if p.Seal == "" {
		return nil, errors.New("the notification has no seal")
	}
	if p.Seal != c.token {
		if err := c.trust(p.Seal); err != nil {
			return nil, err
		}
	}
	path, err := encoding.DecodeString(p.Path)
	// Decoding passes over line breaks, which the length then gives away.
	if err != nil || len(path)%sha256.Size != 0 || len(p.Path) != encoding.EncodedLen(len(path)) {
		return nil, errors.New("sealpath is not SHA-256 hashes in base64url")
	}
	leaf, err := c.hasher.leaf(p.Content)
	if err != nil {
		return nil, fmt.Errorf("the notification has no canonical form: %w", err)
	}
	if root := climb(leaf, path); encoding.EncodeToString(root[:]) != c.claims.Root {
		return nil, errors.New("the notification is not the one that was sealed: it was changed")
	}
	return c.claims, nil
}

// trust checks a seal's signature, and keeps its claims.
func (c *Checker) trust(seal string) error {
	if strings.ContainsAny(seal, "\r\n") {
		return errors.New("the seal has a line break")
	}
	claims := new(Claims)
	token, err := jwt.ParseWithClaims(seal, claims, c.Key, jwt.WithValidMethods([]string{"ES256"}), jwt.WithStrictDecoding())
	if err != nil {
		return fmt.Errorf("the seal's signature does not hold: %w", err)
	}
	if token.Header["typ"] != tokenType {
		return errors.New("the seal's type (typ) is not " + tokenType)
	}
	c.token, c.claims = seal, claims
	return nil
}
