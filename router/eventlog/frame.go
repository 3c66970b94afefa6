package eventlog

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/bdi-router/bdi-router/epcis/notification"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// A frame is the body of a stored message: the sequence and the time of
// storing in microseconds, each eight bytes big-endian, then the record as
// JSON. With those in the body, a read needs no message headers.
const frameHead = 16

// messageOverhead is about what JetStream adds to a frame on disk.
const messageOverhead = 112

func newFrame(record *notification.Record) ([]byte, error) {
	encoded, err := record.Encode()
	if err != nil {
		return nil, fmt.Errorf("encode a record: %w", err)
	}
	return append(make([]byte, frameHead, frameHead+len(encoded)), encoded...), nil
}

func storedSize(frame []byte) int { return len(frame) + messageOverhead }

func stamp(frame []byte, e *subscriptions.Entry) {
	binary.BigEndian.PutUint64(frame, e.Seq)
	binary.BigEndian.PutUint64(frame[8:], uint64(e.Stored.UnixMicro()))
}

func seqOf(frame []byte) uint64 { return binary.BigEndian.Uint64(frame) }

func (p *Partition) readFrame(frame []byte) (*subscriptions.Entry, error) {
	e, err := decodeFrame(frame)
	if err == nil {
		e.Cursor = p.Cursor(e.Seq, nil)
	}
	return e, err
}

func decodeFrame(frame []byte) (*subscriptions.Entry, error) {
	if len(frame) <= frameHead {
		return nil, errors.New("a stored message is too short to be a record")
	}
	e := &subscriptions.Entry{
		Seq:    seqOf(frame),
		Stored: time.UnixMicro(int64(binary.BigEndian.Uint64(frame[8:]))),
		Size:   storedSize(frame),
	}
	if err := e.Decode(frame[frameHead:]); err != nil {
		return nil, fmt.Errorf("decode record %d: %w", e.Seq, err)
	}
	e.FindKeys()
	return e, nil
}

func bytesOf(frames [][]byte) (bytes int) {
	for _, frame := range frames {
		bytes += len(frame)
	}
	return bytes
}

// appendFrames packs frames, each after its length in four bytes.
func appendFrames(packed []byte, frames ...[]byte) []byte {
	for _, frame := range frames {
		packed = append(binary.BigEndian.AppendUint32(packed, uint32(len(frame))), frame...)
	}
	return packed
}

func cutFrame(packed []byte) (frame, rest []byte) {
	size := 4 + binary.BigEndian.Uint32(packed)
	return packed[4:size:size], packed[size:]
}
