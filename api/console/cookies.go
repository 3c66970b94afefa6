package console

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	sessionCookie = "bdi-session"
	attemptCookie = "bdi-sign-in"
	flashCookie   = "bdi-message"

	attemptLife = 15 * time.Minute
	flashLife   = time.Minute

	// untilClosed is the life of a cookie that goes when the browser does.
	untilClosed = 0
)

// session is a sign-in.
type session struct {
	Token string

	// Check comes back with each form, which no other site can make it do.
	Check string
}

// flash is a message for the next page.
type flash struct {
	For  string // the session's Check
	Text string
	Bad  bool

	// These are shown this once.
	Secret, Link string
}

// jar keeps values in cookies that only the router can read or make.
type jar struct {
	seal   cipher.AEAD
	secure bool
}

func newJar(secret [32]byte, secure bool) (jar, error) {
	key, err := hkdf.Key(sha256.New, secret[:], nil, "console cookies", len(secret))
	if err != nil {
		return jar{}, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return jar{}, err
	}
	seal, err := cipher.NewGCMWithRandomNonce(block)
	return jar{seal, secure}, err
}

// cookie is Lax, so that a link from elsewhere and a provider's redirect bring it along.
func (j jar) cookie(name string) *http.Cookie {
	if j.secure {
		name = "__Host-" + name // which no other host of the domain can set
	}
	return &http.Cookie{Name: name, Path: "/", Secure: j.secure, HttpOnly: true, SameSite: http.SameSiteLaxMode}
}

func (j jar) put(w http.ResponseWriter, name string, value any, life time.Duration) {
	text, _ := json.Marshal(value, jsontext.AllowInvalidUTF8(true)) // strings then always encode
	cookie := j.cookie(name)
	cookie.Value, cookie.MaxAge = base64.RawURLEncoding.EncodeToString(j.seal.Seal(nil, nil, text, []byte(name))), int(life/time.Second)
	http.SetCookie(w, cookie)
}

// get reports whether the cookie is there, and as put made it.
func (j jar) get(r *http.Request, name string, into any) bool {
	cookie, err := r.Cookie(j.cookie(name).Name)
	if err != nil {
		return false
	}
	sealed, err := base64.RawURLEncoding.DecodeString(cookie.Value)
	if err != nil {
		return false
	}
	text, err := j.seal.Open(nil, nil, sealed, []byte(name))
	return err == nil && json.Unmarshal(text, into) == nil
}

func (j jar) drop(w http.ResponseWriter, name string) {
	cookie := j.cookie(name)
	cookie.MaxAge = -1
	http.SetCookie(w, cookie)
}
