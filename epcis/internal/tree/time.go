package tree

import (
	"cmp"
	"errors"
	"regexp"
	"time"
)

// nearlyRFC3339 also matches what Python, Java and SQL write for the same
// instant: a space for the T, no seconds, or an offset without its colon.
var nearlyRFC3339 = regexp.MustCompile(
	`^(\d{4}-\d\d-\d\d)[Tt ](\d\d:\d\d)(:\d\d(?:\.\d+)?)? ?(?:([Zz])|([+-]\d\d)(?::?(\d\d))?)?$`)

var errNoTime = errors.New("must be a date and time with a zone, such as 2027-01-31T08:15:00+01:00")

// ParseTime returns s in RFC 3339, unchanged if it is that already, and the
// instant that it names, in UTC. The error does not quote s.
func ParseTime(s string) (string, time.Time, error) {
	instant, err := time.Parse(time.RFC3339, s)
	if err != nil {
		if s, err = mendTime(s); err != nil {
			return "", time.Time{}, err
		}
		if instant, err = time.Parse(time.RFC3339, s); err != nil {
			return "", time.Time{}, errNoTime
		}
	} else if s[12] == ':' || s[19] == ',' { // time.Parse lets a one-digit hour and a decimal comma pass
		s = instant.Format(time.RFC3339Nano)
	}
	// The year 1 is what an unset time looks like.
	if instant = instant.UTC(); instant.Year() <= 1 || instant.Year() > 9999 {
		return "", time.Time{}, errors.New("is out of range; give the real time")
	}
	return s, instant, nil
}

func mendTime(s string) (string, error) {
	m := nearlyRFC3339.FindStringSubmatch(s)
	if m == nil {
		return "", errNoTime
	}
	local, utc, hours, minutes := m[1]+"T"+m[2]+cmp.Or(m[3], ":00"), m[4], m[5], m[6]
	switch {
	case utc != "":
		return local + "Z", nil
	case hours != "":
		return local + hours + ":" + cmp.Or(minutes, "00"), nil
	}
	return "", errors.New("has no time zone; end it with Z or an offset such as +01:00")
}

// Time is ParseTime for n's text. Both results are zero if there is none.
func (n Node) Time() (string, time.Time) {
	text := n.Text()
	if text == "" {
		return "", time.Time{}
	}
	text, instant, err := ParseTime(text)
	if err != nil {
		n.Fail("%v", err)
	}
	return text, instant
}
