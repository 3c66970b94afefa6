package broker

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/minio/highwayhash"
	"github.com/nats-io/nats-server/v2/server"
	"golang.org/x/crypto/chacha20"
	"golang.org/x/crypto/chacha20poly1305"
)

// A record in a block of JetStream's is its length (4 bytes), sequence (8), time (8)
// and subject's length (2), then subject, headers after their length (4), body and checksum.
const (
	recordHead = 22
	recordSum  = 8

	hasHeaders    = 1 << 31 // in the length
	sequenceFlags = 3 << 62 // mark what is erased or deleted
)

// blocks are the files of a stream, or of a Raft log, in a store that is not open.
type blocks struct {
	dir   string // named after the stream or log
	scope string // goes into the keys: the stream's account, or the log's name
	key   string
}

func (b blocks) path(number int, extension string) string {
	return filepath.Join(b.dir, "msgs", strconv.Itoa(number)+extension)
}

// purging reports whether a crash came while the blocks were being swapped for
// an empty one. JetStream finishes that, or goes back.
func (b blocks) purging() bool {
	_, err := os.Stat(filepath.Join(b.dir, "__new_msgs__"))
	return err == nil
}

// numbers lists the blocks, newest first.
func (b blocks) numbers() (numbers []int, err error) {
	entries, err := os.ReadDir(filepath.Join(b.dir, "msgs"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), ".blk"); ok {
			if number, err := strconv.Atoi(name); err == nil {
				numbers = append(numbers, number)
			}
		}
	}
	slices.SortFunc(numbers, func(a, b int) int { return cmp.Compare(b, a) })
	return numbers, err
}

// finding is how much of a block can be read.
type finding struct {
	highest uint64 // sequence

	// A block is torn if only its end is bad, as after a write that was cut
	// short, and broken if more follows.
	torn, broken bool
}

func (b blocks) examine(number int) (found finding, err error) {
	content, err := os.ReadFile(b.path(number, ".blk"))
	if err != nil || len(content) == 0 {
		return found, err
	}
	written := len(bytes.TrimRight(content, "\x00")) // a file system may pad a write that it lost
	if b.key != "" && !b.decrypt(number, content) {
		return finding{broken: true}, nil
	}
	sumKey := sha256.Sum256(fmt.Appendf(nil, "%s-%d", filepath.Base(b.dir), number))
	for at := 0; at < len(content); {
		length, whole := checkRecord(content[at:], sumKey[:])
		if !whole {
			found.torn = at+max(length, recordHead) >= written
			found.broken = !found.torn
			break
		}
		found.highest = max(found.highest, binary.LittleEndian.Uint64(content[at+4:])&^sequenceFlags)
		at += length
	}
	return found, nil
}

// checkRecord returns the length that the first record claims.
func checkRecord(rest, sumKey []byte) (length int, whole bool) {
	if len(rest) < recordHead {
		return len(rest), false
	}
	claimed := binary.LittleEndian.Uint32(rest)
	length = int(claimed &^ hasHeaders)
	subjectEnd := recordHead + int(binary.LittleEndian.Uint16(rest[20:]))
	body := subjectEnd
	if claimed&hasHeaders != 0 {
		body += 4
	}
	if length > len(rest) || body > length-recordSum {
		return length, false
	}
	summed := slices.Concat(rest[4:20], rest[recordHead:subjectEnd], rest[body:length-recordSum])
	return length, highwayhash.Sum64(summed, sumKey) == binary.LittleEndian.Uint64(rest[length-recordSum:])
}

// decrypt works in place, and reports whether the block's own key could be read.
func (b blocks) decrypt(number int, content []byte) bool {
	stream, err := chacha20.NewUnauthenticatedCipher(b.readKey(b.path(number, ".key"), ":"+strconv.Itoa(number)))
	if err == nil {
		stream.XORKeyStream(content, content)
	}
	return err == nil
}

// readKey returns no key if the file does not open.
func (b blocks) readKey(path, suffix string) (key, nonce []byte) {
	sealed, _ := os.ReadFile(path) // which is then too short
	derive := hmac.New(sha256.New, []byte(b.key))
	derive.Write([]byte(b.scope + filepath.Base(b.dir) + suffix))
	return unseal(derive.Sum(nil), sealed)
}

// unseal returns nothing if the key is wrong.
func unseal(key, sealed []byte) (content, nonce []byte) {
	cipher, err := chacha20poly1305.NewX(key)
	if err != nil || len(sealed) < cipher.NonceSize() {
		return nil, nil
	}
	nonce = sealed[:cipher.NonceSize()]
	content, _ = cipher.Open(nil, nonce, sealed[len(nonce):], nil)
	return content, nonce
}

func (b blocks) summary() string { return filepath.Join(b.dir, "msgs", "index.db") }

// summarised is the last sequence in JetStream's summary of the blocks, or zero.
func (b blocks) summarised() (last uint64) {
	content, _ := os.ReadFile(b.summary()) // it is written only now and then
	if content = content[:max(0, len(content)-recordSum)]; b.key != "" {
		key, _ := b.readKey(filepath.Join(b.dir, server.JetStreamMetaFileKey), "")
		content, _ = unseal(key, content)
	}
	// After two bytes come messages, bytes, first sequence, first time and last sequence.
	fields := bytes.NewReader(content[min(2, len(content)):])
	for range 5 {
		last, _ = binary.ReadUvarint(fields)
	}
	return last
}
