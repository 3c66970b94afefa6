package intake

import (
	"crypto/sha256"
	"encoding/base64"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/epcis/notification"
)

// dropped refuses a payload of which only its content could be kept.
func dropped(kind problem.Kind, payload string) *problem.Problem {
	return kind.New(`%s is not an EPCIS event, a DCSA event or an object with what, where, when and why, `+
		`so the channel would drop the payload; send one of those, or set the channel's disclosure to "full" to keep it`, payload)
}

// readOther reads a body that is neither JSON nor XML: text, or else bytes in base64.
func (b *body) readOther(r io.Reader) error {
	switch {
	case b.media.cloudEvents:
		return problem.Unsupported.New("CloudEvents are read in their JSON format; send application/cloudevents+json")
	case !b.KeepContent && b.envelope == nil && isGzip(r):
		return problem.Unsupported.New("the body is compressed; unpack it, or send it over HTTP with Content-Encoding: gzip")
	case !b.KeepContent:
		return dropped(problem.Unsupported, "this body, which is neither JSON nor XML,")
	}
	payload, err := io.ReadAll(r)
	if err != nil {
		return err
	}
	if !utf8.Valid(payload) || slices.Contains(payload, 0) {
		payload = base64.StdEncoding.AppendEncode(nil, payload)
	}
	return b.opaque(payload)
}

// isGzip uses up the first bytes of r.
func isGzip(r io.Reader) bool {
	var magic [2]byte
	_, err := io.ReadFull(r, magic[:])
	return err == nil && magic == [2]byte{0x1f, 0x8b}
}

func (b *body) opaque(text []byte) error {
	e := &notification.Event{Opaque: true}
	e.Data.When.Classifier, e.Data.Content = notification.Actual, asString(text)
	if b.envelope != nil {
		sum := sha256.Sum256(text)
		e.Fingerprint = sum[:]
	}
	return b.deliver(e, nil)
}

func asString(text []byte) jsontext.Value {
	// Only a comment in XML can hold invalid UTF-8 by now, and that is replaced.
	quoted, _ := jsontext.AppendQuote(nil, text)
	return quoted
}
