package seal

import (
	"bytes"
	"crypto/sha256"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

type hash = [sha256.Size]byte

// The first byte that is hashed keeps a node from passing for a leaf.
const leafMark, nodeMark = 0, 1

// hasher keeps its buffers from one leaf to the next.
type hasher struct {
	canonical jsontext.Value
	marked    []byte
}

func (h *hasher) leaf(content jsontext.Value) (hash, error) {
	h.canonical = append(h.canonical[:0], content...)
	err := h.canonical.Canonicalize()
	h.marked = append(append(h.marked[:0], leafMark), h.canonical...)
	return sha256.Sum256(h.marked), err
}

// nodeHash takes the lesser hash first, so that a path needs no directions.
func nodeHash(a, b hash) hash {
	if bytes.Compare(a[:], b[:]) > 0 {
		a, b = b, a
	}
	text := [1 + 2*sha256.Size]byte{nodeMark}
	copy(text[1:], a[:])
	copy(text[1+sha256.Size:], b[:])
	return sha256.Sum256(text[:])
}

// grow returns the root over some leaves, and for each the hashes beside its way up.
func grow(leaves []hash) (root hash, paths [][]byte) {
	if len(leaves) == 1 {
		return leaves[0], [][]byte{make([]byte, 0, depth*sha256.Size)}
	}
	left, leftPaths := grow(leaves[:len(leaves)/2])
	right, rightPaths := grow(leaves[len(leaves)/2:])
	for i := range leftPaths {
		leftPaths[i] = append(leftPaths[i], right[:]...)
	}
	for i := range rightPaths {
		rightPaths[i] = append(rightPaths[i], left[:]...)
	}
	return nodeHash(left, right), append(leftPaths, rightPaths...)
}

// climb returns the root that a path leads to.
func climb(at hash, path []byte) hash {
	for beside := range slices.Chunk(path, sha256.Size) {
		at = nodeHash(at, hash(beside))
	}
	return at
}
