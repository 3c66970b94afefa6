package broker

import (
	"testing"
	"time"
)

// If NATS renames or changes what these are linked to, they are no longer so.
func TestElectionsAreShortened(t *testing.T) {
	if minElection != 2*time.Second || maxElection != 4*time.Second || raftBeat != time.Second/2 {
		t.Errorf("an election takes %s to %s, with a beat each %s", minElection, maxElection, raftBeat)
	}
}
