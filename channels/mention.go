package channels

import (
	"iter"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/bdi-router/bdi-router/epcis"
	"github.com/bdi-router/bdi-router/epcis/notification"
)

// shortestMention is the length below which an identifier could be found in
// any text by chance.
const shortestMention = 6

// Mentions reports whether text gives away an identifier, whose canonical
// spelling is key: by being it, or by holding it or its number in either case.
func Mentions(text, id, key string) bool {
	if text == id || text == key {
		return true
	}
	text = strings.ToLower(text)
	for _, spelling := range [...]string{id, number(id), strings.TrimPrefix(key, "https://id.gs1.org"), number(key)} {
		if len(spelling) >= shortestMention && strings.Contains(text, strings.ToLower(spelling)) {
			return true
		}
	}
	return false
}

// cargo matches a container number, however it is typed, or the URN of an object.
var cargo = regexp.MustCompile(`(?:^|[^A-Za-z0-9])([A-Za-z]{3}[UJZujz][ -]?[0-9]{6}[ -]?[0-9])(?:$|[^A-Za-z0-9])|` +
	`(urn:epc:(?:id:(?:sgtin|sscc|grai|giai|gsin|ginc)|class:lgtin):[^\s&,;+/?#]+)`)

// Cargo returns the epcis.Key of each identifier that can be told by its form in a text.
func Cargo(text string) (keys []string) {
	if !mayHoldCargo(text) {
		return nil
	}
	for {
		at := cargo.FindStringSubmatchIndex(text)
		if at == nil {
			return keys
		}
		start, end := max(at[2], at[4]), max(at[3], at[5])
		keys, text = append(keys, epcis.Key(text[start:end])), text[end:]
	}
}

// mayHoldCargo spares most texts the pattern, which is slow.
func mayHoldCargo(text string) bool {
	for i := 1; i < len(text); i++ {
		if c := text[i]; ('0' <= c && c <= '9' || c == ' ' || c == '-') && strings.IndexByte("UJZujz", text[i-1]) >= 0 {
			return true
		}
	}
	return strings.Count(text, "urn:epc:") > strings.Count(text, "urn:epc:id:sgln:")
}

// number is the last part of a URN or a URL.
func number(id string) string { return id[strings.LastIndexAny(id, ":/")+1:] }

// LinkText is the part of a publisher's own link that could mention an
// identifier: the link decoded, less the event's id, which counts as safe.
func LinkText(data *notification.Data) string {
	text, eventID := data.Link, data.What.EventID
	if decoded, err := url.PathUnescape(text); err == nil {
		text = decoded
	}
	// An id such as 3 is also a digit of a container's number, which must stay whole.
	if len(eventID) < shortestMention {
		return text
	}
	for id := range data.What.Identifiers() {
		if id != eventID && strings.Contains(id, eventID) {
			return text
		}
	}
	return strings.ReplaceAll(text, eventID, " ")
}

// WithholdOrigin returns the URL of the channel that a notification was
// forwarded from, with _ for each level of the name that gives away one of the
// hidden identifiers, or a hidden business step.
func WithholdOrigin(origin string, hidden iter.Seq[string], hiddenStep string) string {
	const withheld = "_"
	split := strings.LastIndexByte(origin, '/') + 1
	base, levels := origin[:split], strings.Split(origin[split:], ".")
	if at := slices.Index(levels[1:], Segment(hiddenStep)); at >= 0 {
		levels[1+at] = withheld
	}
	for id := range hidden {
		key := epcis.Key(id)
		if Mentions(base, id, key) {
			return withheld
		}
		placed := Segment(key)
		for i, level := range levels {
			if level == placed || Mentions(level, id, key) {
				levels[i] = withheld
			}
		}
	}
	return base + strings.Join(levels, ".")
}
