package broker

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/bdi-router/bdi-router/router/ondisk"
)

const (
	// keysFile has a line for each key that some of the store may be under. The
	// key is checked against it before JetStream starts: given a wrong one,
	// JetStream skips the streams that it cannot read, and comes up empty.
	keysFile = "encryption"

	// noKey is the line for what is in the clear.
	noKey = "none"

	minKey = 32
)

// Encryption is the key to the store; the zero value is none. With OldKey, a
// store that is under that one is converted at the start.
type Encryption struct{ Key, OldKey string }

// ReadKey returns the key in a file, or "" if no file is named.
func ReadKey(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	text, err := os.ReadFile(path)
	key := strings.TrimSpace(string(text))
	if err == nil && len(key) < minKey {
		err = fmt.Errorf("%s holds fewer than %d characters; make a key with `openssl rand -hex 32`", path, minKey)
	}
	return key, err
}

func fingerprint(key string) string {
	if key == "" {
		return noKey
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte("the key to a bdi-router's store: "+key)))
}

// Check refuses a store that these keys do not open. It changes nothing.
func (e Encryption) Check(dir string) error {
	used, err := keysUsed(dir)
	if err != nil {
		return err
	}
	wanted := fingerprint(e.Key)
	for _, key := range used {
		switch {
		case key == noKey || key == wanted:
		case e.Key == "":
			return fmt.Errorf("the store in %s is encrypted; give its key with --encryption-key-file", dir)
		case key != fingerprint(e.OldKey):
			return fmt.Errorf("the store in %s is encrypted with another key; give that one with --encryption-key-file, "+
				"or with --old-encryption-key-file to change to the new one", dir)
		}
	}
	return nil
}

// prepare is Check before a start. If the store has yet to come under Key, it
// reports so; call confirmKey once JetStream has started.
func (e Encryption) prepare(dir string, clustered bool) (converting bool, err error) {
	used, err := keysUsed(dir)
	if err := cmp.Or(err, e.Check(dir)); err != nil {
		return false, err
	}
	wanted := fingerprint(e.Key)
	if slices.Equal(used, []string{wanted}) {
		return false, nil
	}
	if clustered { // JetStream cannot convert its Raft logs
		if _, err := os.Stat(filepath.Join(dir, server.JetStreamStoreDir)); err == nil {
			return false, errors.New("a node's store cannot change its key; while the other nodes run, start this one with the new key on an empty data folder")
		}
		return false, saveKeysUsed(dir, wanted)
	}
	// Under another key JetStream cannot finish such a batch, and would keep half of it.
	if staged, err := inStreams(dir, "batches/*"); len(staged) > 0 || err != nil {
		return false, cmp.Or(err, errors.New("a crash cut a commit short; start once with the key as it was, or without if there was none, and then change it"))
	}
	if err := saveKeysUsed(dir, append(used, wanted)...); err != nil {
		return false, err
	}
	return true, readyToConvert(dir)
}

// readyToConvert removes what stands in JetStream's way. With its summary of a
// stream it converts only the blocks that it comes to read, and it fails on an empty block.
func readyToConvert(dir string) error {
	obstacles, badSummaries := inStreams(dir, "msgs/index.db")
	blocks, badBlocks := inStreams(dir, "msgs/*.blk")
	for _, block := range blocks {
		if info, err := os.Stat(block); err == nil && info.Size() == 0 {
			obstacles = append(obstacles, strings.TrimSuffix(block, "blk")+"key", block)
		}
	}
	err := errors.Join(badSummaries, badBlocks)
	for _, path := range obstacles {
		err = errors.Join(err, os.RemoveAll(path))
	}
	return err
}

// confirmKey records that the whole store is under the key, if it is.
func (b *Broker) confirmKey() error {
	if err := errors.Join(b.Health(), syncTree(b.config.Dir)); err != nil {
		return fmt.Errorf("encrypt the store: %w", err)
	}
	return saveKeysUsed(b.config.Dir, fingerprint(b.config.Encryption.Key))
}

// inStreams finds a file in the folder of each stream.
func inStreams(dir, name string) ([]string, error) {
	paths, err := fs.Glob(os.DirFS(dir), server.JetStreamStoreDir+"/*/streams/*/"+name)
	for i, path := range paths {
		paths[i] = filepath.Join(dir, path)
	}
	return paths, err
}

func keysUsed(dir string) ([]string, error) {
	text, err := os.ReadFile(filepath.Join(dir, keysFile))
	if used := strings.Fields(string(text)); len(used) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return used, err
	}
	encrypted, err := inStreams(dir, server.JetStreamMetaFileKey)
	if len(encrypted) > 0 {
		return nil, fmt.Errorf("the store in %s is encrypted, and the file %s that its key is checked against is missing; restore a backup", dir, keysFile)
	}
	return []string{noKey}, err
}

func saveKeysUsed(dir string, used ...string) error {
	path := filepath.Join(dir, keysFile)
	if err := os.WriteFile(path+".new", []byte(strings.Join(used, "\n")+"\n"), 0o600); err != nil {
		return err
	}
	if err := ondisk.Sync(path + ".new"); err != nil {
		return err
	}
	return errors.Join(os.Rename(path+".new", path), ondisk.Sync(dir))
}
