// Package channels holds the rules of the channel tree: names, settings and
// their inheritance, links, and what a link or a name gives away. It stores
// nothing itself.
package channels

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/epcis/notification"
)

// Channel is the stored form of a channel.
type Channel struct {
	// ID is never reused, although a deleted channel's name may come back.
	ID        string         `json:"id"`
	Owner     string         `json:"owner"`
	Name      string         `json:"name"`
	Partition int            `json:"partition"`
	Set       *wire.Settings `json:"settings,omitzero"` // nil for the many that have none; see Settings
	CreatedAt time.Time      `json:"createdAt"`

	Publishers []wire.Publisher `json:"publishers,omitzero"`
	Closing    *Closing         `json:"closing,omitzero"`

	// Purged is the position in the log up to which the notifications of the
	// channel and its daughters are hidden from everyone.
	Purged uint64 `json:"purged,omitzero"`

	// PublishKey is the hash of the channel's publish key, if it has one.
	PublishKey string `json:"publishKey,omitzero"`
}

// Settings returns what is set on the channel itself, which nobody may change.
func (c *Channel) Settings() *wire.Settings { return cmp.Or(c.Set, &unset) }

var unset wire.Settings

// Loaded makes a stored channel small, as a router may hold very many.
func (c *Channel) Loaded(key string) {
	if key == Key(c.Owner, c.Name) {
		c.Owner, c.Name = key[:len(c.Owner)], key[len(c.Owner)+1:]
	}
	if reflect.DeepEqual(c.Set, &unset) {
		c.Set = nil
	}
}

// The router's own channels. Every party has them, and none is stored.
const (
	Inbox = "_inbox"
	Audit = "_audit"
	Jobs  = "_jobs"
)

// Reserved reports whether a name is the router's.
func Reserved(name string) bool { return strings.HasPrefix(name, "_") }

const maxDescription = 2000

// CheckSettings refuses settings that are wrong whatever they inherit.
func CheckSettings(s wire.Settings) error {
	if s.Disclosure != nil {
		if err := CheckDisclosure(*s.Disclosure); err != nil {
			return err
		}
	}
	if place := value(s.PlaceBy); s.PlaceBy != nil && place != wire.ByBizStep && place != wire.BySubject {
		return problem.In("placeBy", "use bizStep or subject")
	}
	if len(value(s.Description)) > maxDescription {
		return problem.In("description", "use at most %d bytes", maxDescription)
	}
	if template := value(s.LinkTemplate); template != "" {
		if err := checkTemplate(template); err != nil {
			return err
		}
	}
	return CheckInclude(s.Include)
}

// CheckDisclosure refuses an unknown level of disclosure.
func CheckDisclosure(d notification.Disclosure) error {
	if !d.Valid() {
		return problem.In("disclosure", "use link, metadata or full")
	}
	return nil
}

// CheckInclude refuses fields that cannot be included.
func CheckInclude(include []string) error {
	known := notification.Includable()
	for i, name := range include {
		if !slices.Contains(known, name) {
			return problem.In("include", "%.80q cannot be included; choose from %s, or disclose in full", name, strings.Join(known, ", "))
		}
		if slices.Contains(include[:i], name) {
			return problem.In("include", "%s is named twice", name)
		}
	}
	return nil
}

// value is what p points at, or the zero value.
func value[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}
