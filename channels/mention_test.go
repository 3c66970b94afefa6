package channels

import (
	"math/rand/v2"
	"testing"
)

func TestNoTextWithCargoIsPassedOver(t *testing.T) {
	pieces := []string{"CSQU", "msk", "j", "Z", " ", "-", "305438", "3", "/", "urn:epc:id:sgln:", "urn:epc:id:sscc:", "urn:epc:class:lgtin:"}
	r, withCargo := rand.New(rand.NewPCG(1, 1)), 0
	for range 100_000 {
		text := ""
		for range 1 + r.IntN(6) {
			text += pieces[r.IntN(len(pieces))]
		}
		if cargo.MatchString(text) {
			if withCargo++; len(Cargo(text)) == 0 {
				t.Fatalf("none was found in %q", text)
			}
		}
	}
	if withCargo < 1000 {
		t.Errorf("only %d texts had any", withCargo)
	}
}
