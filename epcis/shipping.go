package epcis

import "strings"

const (
	containerPrefix = instancePrefix + "bic:"
	vesselPrefix    = instancePrefix + "imovn:"
)

// containerNumber returns an ISO 6346 number as four capitals and seven
// digits. Lower case, spaces and hyphens ("csqu 305438-3") are forgiven only
// where the URN or the check digit shows that a container is meant: an order
// number can have the same shape.
func containerNumber(id string) (string, bool) {
	const letters, length = 4, 11
	typed, declared := strings.CutPrefix(id, containerPrefix)
	if len(typed) < length || len(typed) > length+3 {
		return "", false
	}
	number := make([]byte, 0, length+3)
	for i := range len(typed) {
		switch c, n := typed[i], len(number); {
		case n < letters && 'a' <= c|0x20 && c|0x20 <= 'z':
			number = append(number, c&^0x20)
		case n >= letters && '0' <= c && c <= '9':
			number = append(number, c)
		case (c == ' ' || c == '-') && (n == letters-1 || n == letters || n == length-1):
		default:
			return "", false
		}
	}
	switch {
	case len(number) != length:
		return "", false
	case string(number) == typed:
		return typed, true
	}
	return string(number), declared || isContainer(number)
}

// isContainer checks the category letter and the check digit.
func isContainer(number []byte) bool {
	return strings.IndexByte("UJZ", number[3]) >= 0 && ContainerCheckDigit(number[:10]) == number[10]
}

// ContainerCheckDigit returns the ISO 6346 digit that follows four capitals and six digits.
func ContainerCheckDigit(number []byte) byte {
	sum := 0
	for i, c := range number {
		value := int(c - '0')
		if c >= 'A' {
			value = int(c-'A') + 10
			value += (value - 1) / 10 // letters count from 10 and skip multiples of 11
		}
		sum += value << i
	}
	return '0' + byte(sum%11%10)
}

// vesselNumber returns an IMO number as seven digits.
func vesselNumber(id string) (string, bool) {
	for _, prefix := range [...]string{vesselPrefix, "IMO ", "IMO", ""} {
		if number, ok := strings.CutPrefix(id, prefix); ok {
			return number, len(number) == 7 && allDigits(number)
		}
	}
	return "", false
}
