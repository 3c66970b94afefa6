package webhook

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"hash"
	"strconv"
	"strings"
	"time"

	"github.com/bdi-router/bdi-router/router/delivery/sink"
	"github.com/bdi-router/bdi-router/subscriptions"
)

const (
	secretPrefix = "whsec_"
	secretBytes  = 32
	idBytes      = 18
)

var errNoSecret = &failure{Result: sink.Failed, Cause: "the subscription has no signing secret in force"}

// NewSecret returns a random secret in the form of Standard Webhooks.
func NewSecret() string {
	key := make([]byte, secretBytes)
	rand.Read(key)
	return secretPrefix + base64.StdEncoding.EncodeToString(key)
}

type signer struct {
	subscriptionID string
	keys           []signingKey
}

type signingKey struct {
	secret []byte
	until  time.Time
}

// keyed holds an HMAC for each key of a signer. It stays with a call, which most
// often serves the same sink next, since keying costs about as much as signing.
type keyed struct {
	signer *signer
	macs   []hash.Hash
}

func newSigner(subscriptionID string, secrets []subscriptions.Secret) (*signer, error) {
	s := &signer{subscriptionID: subscriptionID}
	for _, secret := range secrets {
		decoded, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret.Value, secretPrefix))
		if err != nil || len(decoded) == 0 {
			return nil, errors.New("the subscription's signing secret is damaged; rotate it")
		}
		s.keys = append(s.keys, signingKey{decoded, secret.Until})
	}
	return s, nil
}

// by returns the HMACs of a signer's keys, in order.
func (k *keyed) by(s *signer) []hash.Hash {
	if k.signer != s {
		k.signer, k.macs = s, k.macs[:0]
		for _, key := range s.keys {
			k.macs = append(k.macs, hmac.New(sha256.New, key.secret))
		}
	}
	return k.macs
}

// sign adds the Standard Webhooks headers to c's head.
func (s *signer) sign(c *call, batch []*subscriptions.View, now time.Time) error {
	s.putMessageID(c, batch)
	c.head = append(append(c.head, "webhook-id: "...), c.scratch...)
	c.head = strconv.AppendInt(append(c.head, "\r\nwebhook-timestamp: "...), now.Unix(), 10)

	// What is signed is id.timestamp.body.
	c.scratch = append(strconv.AppendInt(append(c.scratch, '.'), now.Unix(), 10), '.')
	c.head = append(c.head, "\r\nwebhook-signature:"...)
	if !s.appendSignatures(c, now) {
		return errNoSecret
	}
	c.head = append(c.head, "\r\n"...)
	return nil
}

// putMessageID sets c.scratch to a hash of the subscription and the batch's members.
func (s *signer) putMessageID(c *call, batch []*subscriptions.View) {
	c.scratch = append(c.scratch[:0], s.subscriptionID...)
	for _, view := range batch {
		c.scratch = binary.BigEndian.AppendUint64(append(append(c.scratch, 0), view.ID()...), view.Named())
	}
	sum := sha256.Sum256(c.scratch)
	c.scratch = base64.RawURLEncoding.AppendEncode(append(c.scratch[:0], "msg_"...), sum[:idBytes])
}

// appendSignatures signs c.scratch and the body with each key in force, and
// reports whether there was one.
func (s *signer) appendSignatures(c *call, now time.Time) (signed bool) {
	for n, mac := range c.keyed.by(s) {
		if until := s.keys[n].until; !until.IsZero() && now.After(until) {
			continue
		}
		mac.Reset()
		mac.Write(c.scratch)
		for _, piece := range c.body {
			mac.Write(piece)
		}
		c.head = base64.StdEncoding.AppendEncode(append(c.head, " v1,"...), mac.Sum(c.sum[:0]))
		signed = true
	}
	return signed
}
