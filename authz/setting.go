package authz

import (
	"fmt"
	"net/netip"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/bdi-router/bdi-router/api/wire"
)

// ReadSetting decodes the JSON object with which the operator describes a server.
func ReadSetting(text []byte, fields any, example string) error {
	if jsontext.Value(text).Kind() != '{' {
		return fmt.Errorf("give an object such as %s", example)
	}
	return wire.Decode(text, fields)
}

// CheckBaseURL refuses a URL that paths cannot be added to, or that is not
// Confidential. Wanted says what to give instead.
func CheckBaseURL(field, raw, wanted string) error {
	switch u, err := url.Parse(raw); {
	case err != nil || u.Host == "" || u.User != nil || strings.ContainsAny(raw, "?#"):
		return fmt.Errorf("%s: give %s", field, wanted)
	case !Confidential(u):
		return fmt.Errorf("%s: use https; plain http is for loopback alone", field)
	}
	return nil
}

// Confidential reports whether a URL is https, or http on loopback.
func Confidential(u *url.URL) bool {
	addr, _ := netip.ParseAddr(u.Hostname()) // a name gives the zero address
	return u.Scheme == "https" || u.Scheme == "http" && (addr.IsLoopback() || u.Hostname() == "localhost")
}
