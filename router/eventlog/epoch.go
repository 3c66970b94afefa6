package eventlog

import (
	"fmt"
	"math/rand/v2"

	"github.com/go-json-experiment/json"
)

// epochsKey is where a partition's stream has its epochs, in its metadata.
const epochsKey = "epochs"

// epochs tell a partition's pasts apart. A restore goes back to an earlier end
// and uses the sequences after it again, so it begins a new epoch. Their ids
// are random, as one backup can be restored twice.
type epochs struct {
	Current uint32 `json:"current"`

	// Ends has the position up to which each earlier epoch is this one's past.
	Ends map[uint32]uint64 `json:"ends,omitzero"`
}

func (e *epochs) read(metadata map[string]string) error {
	if err := json.Unmarshal([]byte(metadata[epochsKey]), e); err != nil {
		return fmt.Errorf("read the epochs: %w", err)
	}
	return nil
}

func (e *epochs) write(metadata map[string]string) error {
	text, err := json.Marshal(e, json.Deterministic(true))
	metadata[epochsKey] = string(text)
	return err
}

// BeginEpoch changes the metadata of a stream that is being restored up to a
// sequence. It leaves alone a stream that is no partition.
func BeginEpoch(metadata map[string]string, end uint64) error {
	if metadata[epochsKey] == "" {
		return nil
	}
	e := epochs{Ends: map[uint32]uint64{}}
	if err := e.read(metadata); err != nil {
		return err
	}
	e.Ends[e.Current], e.Current = end, rand.Uint32()
	return e.write(metadata)
}

// Open returns what Cursor was given, if the cursor is one of this partition's.
// A position that a restore has undone becomes the last one that still stands.
func (p *Partition) Open(cursor string) (position uint64, state []byte, ok bool) {
	epoch, position, state, ok := p.unseal(cursor)
	if !ok || epoch == p.epochs.Current {
		return position, state, ok
	}
	if end, known := p.epochs.Ends[epoch]; known {
		return min(position, end), state, true
	}
	return p.Start(), state, true
}

// Age tells of a cursor whether it is from before a restore, and whether that
// has undone its position.
func (p *Partition) Age(cursor string) (restoredSince, undone bool) {
	epoch, position, _, ok := p.unseal(cursor)
	restoredSince = ok && epoch != p.epochs.Current
	return restoredSince, restoredSince && position > p.epochs.Ends[epoch]
}
