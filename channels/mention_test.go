package channels

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestNoTextWithCargoIsPassedOver(t *testing.T) {
	pieces := []string{"CSQU", "msk", "j", "Z", " ", "-", "305438", "3", "/", "urn:epc:id:sgln:", "urn:epc:id:sscc:", "urn:epc:class:lgtin:"}
	r, withCargo := rand.New(rand.NewPCG(1, 1)), 0
	for range 100_000 {
		var made strings.Builder
		for range 1 + r.IntN(6) {
			made.WriteString(pieces[r.IntN(len(pieces))])
		}
		if text := made.String(); cargo.MatchString(text) {
			if withCargo++; len(Cargo(text)) == 0 {
				t.Fatalf("none was found in %q", text)
			}
		}
	}
	if withCargo < 1000 {
		t.Errorf("only %d texts had any", withCargo)
	}
}
