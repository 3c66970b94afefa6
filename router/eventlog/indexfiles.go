package eventlog

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/cespare/xxhash/v2"
)

// indexVersion changes with the form of a segment or of epcis.Key, and so has
// the index rebuilt.
const indexVersion = 2

// indexFiles saves sealed segments, so that a restart need not read the whole
// log. The files are not synced: whatever is missing, damaged or from another
// stream is rebuilt.
type indexFiles struct {
	dir    string
	stream time.Time // when it was created
	log    *slog.Logger
}

type indexFile struct {
	Version int
	Stream  time.Time
	Segment *segment
}

// openIndex loads the unbroken run of saved segments that the stream confirms.
func openIndex(dir string, created time.Time, start, end uint64, log *slog.Logger) (*index, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	names, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	x := &index{files: indexFiles{dir: dir, stream: created, log: log}}
	for _, name := range names {
		path := filepath.Join(dir, name.Name())
		s, ok := x.files.load(path)
		if !ok || s.Last > end || s.First <= x.end() || s.Follows > max(x.end(), start) {
			if err := os.Remove(path); err != nil {
				return nil, err
			}
			continue
		}
		x.segments = append(x.segments, s)
		x.forgetOldIDs()
	}
	return x, nil
}

func (f indexFiles) path(s *segment) string {
	return filepath.Join(f.dir, fmt.Sprintf("%020d", s.First))
}

func (f indexFiles) load(path string) (*segment, bool) {
	data, err := os.ReadFile(path)
	if err != nil || len(data) < 8 || binary.BigEndian.Uint64(data) != xxhash.Sum64(data[8:]) {
		return nil, false
	}
	var file indexFile
	err = gob.NewDecoder(bytes.NewReader(data[8:])).Decode(&file)
	return file.Segment, err == nil && file.Version == indexVersion && file.Stream.Equal(f.stream)
}

func (f indexFiles) save(s *segment) {
	data := bytes.NewBuffer(make([]byte, 8))
	err := gob.NewEncoder(data).Encode(indexFile{Version: indexVersion, Stream: f.stream, Segment: s})
	if err == nil {
		binary.BigEndian.PutUint64(data.Bytes(), xxhash.Sum64(data.Bytes()[8:]))
		err = os.WriteFile(f.path(s), data.Bytes(), 0o600)
	}
	if err != nil {
		f.log.Warn("could not save part of the index; the next start will rebuild it", "error", err)
	}
}

func (f indexFiles) remove(s *segment) {
	if err := os.Remove(f.path(s)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		f.log.Warn("could not remove an expired part of the index", "error", err)
	}
}
