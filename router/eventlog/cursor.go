package eventlog

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"encoding/binary"
	"hash"
	"strings"
	"sync"
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
)

// A cursor hides a position, as raw numbers would show how much others
// publish. It is a synthetic IV (the HMAC of the text) and then the text under
// AES-CTR, so one position has one cursor and nobody can forge another. The
// text is a version (1 byte), partition (2), epoch (4) and sequence (8), and
// then whatever a reader adds.
const (
	cursorPrefix  = "c" // so that no cursor begins with a hyphen, as a command's flag does
	cursorVersion = 1
	cursorText    = 15
)

type cursors struct {
	block cipher.Block
	macs  sync.Pool
}

func newCursors(secret [32]byte) *cursors {
	derive := func(purpose string) []byte {
		mac := hmac.New(sha256.New, secret[:])
		mac.Write([]byte(purpose))
		return mac.Sum(nil)
	}
	block, _ := aes.NewCipher(derive("encrypt")) // fails only on another key size
	macKey := derive("authenticate")
	return &cursors{block: block, macs: sync.Pool{New: func() any { return hmac.New(sha256.New, macKey) }}}
}

func (c *cursors) iv(text []byte) []byte {
	mac := c.macs.Get().(hash.Hash)
	defer c.macs.Put(mac)
	mac.Reset()
	mac.Write(text)
	return mac.Sum(nil)[:aes.BlockSize]
}

// mask encrypts or decrypts in place. Every entry has a cursor of one block, for
// which setting up a stream would be most of the work.
func (c *cursors) mask(iv, text []byte) {
	if len(text) > aes.BlockSize {
		cipher.NewCTR(c.block, iv).XORKeyStream(text, text)
		return
	}
	pad := make([]byte, aes.BlockSize)
	c.block.Encrypt(pad, iv)
	subtle.XORBytes(text, text, pad)
}

// Cursor returns the cursor for a position. It can carry a reader's own state.
func (p *Partition) Cursor(position uint64, state []byte) string {
	c := p.log.cursors
	text := append(make([]byte, 0, cursorText+len(state)), cursorVersion)
	text = binary.BigEndian.AppendUint16(text, uint16(p.Number))
	text = binary.BigEndian.AppendUint32(text, p.epochs.Current)
	text = append(binary.BigEndian.AppendUint64(text, position), state...)
	iv := c.iv(text)
	c.mask(iv, text)
	return cursorPrefix + base64.RawURLEncoding.EncodeToString(append(iv, text...))
}

func (p *Partition) unseal(cursor string) (epoch uint32, position uint64, state []byte, ok bool) {
	c := p.log.cursors
	encoded, prefixed := strings.CutPrefix(cursor, cursorPrefix)
	sealed, err := base64.RawURLEncoding.Strict().DecodeString(encoded)
	if !prefixed || err != nil || len(sealed) < aes.BlockSize+cursorText {
		return 0, 0, nil, false
	}
	iv, text := sealed[:aes.BlockSize], sealed[aes.BlockSize:]
	c.mask(iv, text)
	if !hmac.Equal(iv, c.iv(text)) || text[0] != cursorVersion || int(binary.BigEndian.Uint16(text[1:])) != p.Number {
		return 0, 0, nil, false
	}
	return binary.BigEndian.Uint32(text[3:]), binary.BigEndian.Uint64(text[7:]), text[cursorText:], true
}

// Locate returns the position that a party means by now, earliest, a time of
// publishing or a cursor.
func (p *Partition) Locate(ctx context.Context, field, text string) (uint64, error) {
	switch text {
	case wire.StartNow:
		return p.Latest(ctx)
	case wire.StartEarliest:
		return p.Start(), nil
	}
	if position, _, ok := p.Open(text); ok {
		return position, nil
	}
	// An offset's plus sign arrives as a space when it is typed into a URL.
	t, err := time.Parse(time.RFC3339, strings.Replace(text, " ", "+", 1))
	if err != nil {
		return 0, problem.In(field, "give now, earliest, a time such as 2027-01-02T08:00:00Z, or a cursor that this router gave for this channel")
	}
	if t.After(p.log.config.Now().Add(time.Minute)) {
		return 0, problem.In(field, "that time is still to come; give a past one, or now")
	}
	return p.Before(ctx, t)
}
