package cluster

import (
	"testing"

	"github.com/go-json-experiment/json"
)

// These rows are as format 1 has them. Never change them.
func TestStoredRowsAreReadWhole(t *testing.T) {
	var (
		m member
		h holding
	)
	strict := json.RejectUnknownMembers(true)
	if err := json.Unmarshal([]byte(`{"life":"L","phase":2,"version":"v1","diskUsed":3,"diskFree":4}`), &m, strict); err != nil ||
		m != (member{Life: "L", Phase: leaving, Version: "v1", DiskUsed: 3, DiskFree: 4}) {
		t.Errorf("a node is read as %+v (%v)", m, err)
	}
	if err := json.Unmarshal([]byte(`{"node":"a"}`), &h, strict); err != nil || h.Node != "a" {
		t.Errorf("a duty is read as %+v (%v)", h, err)
	}
}
