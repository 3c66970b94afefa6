package broker

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/nats-io/nats-server/v2/server"
)

// reachedFolder has a file for each stream, with the sequence of its last commit.
const reachedFolder = "reached"

// reached keeps those files. They are not synced, so they may be behind the
// streams but never ahead; a stream that ends sooner has lost what was answered.
type reached struct {
	dir string

	mu    sync.Mutex
	files map[string]*os.File
	last  map[string]uint64
}

// noteReached is for a router that runs alone. A node's copy may be behind a commit.
func (b *Broker) noteReached(stream string, sequence uint64) {
	if b.Clustered() || b.config.offline {
		return
	}
	if err := b.reached.note(stream, sequence); err != nil {
		b.config.Log.Warn("could not note how far a stream has come", "error", err)
	}
}

func (r *reached) note(stream string, sequence uint64) (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if sequence <= r.last[stream] {
		return nil
	}
	if r.files[stream] == nil {
		if err := os.MkdirAll(r.dir, 0o700); err != nil {
			return err
		}
		if r.files[stream], err = os.OpenFile(filepath.Join(r.dir, stream), os.O_WRONLY|os.O_CREATE, 0o600); err != nil {
			return err
		}
	}
	r.last[stream] = sequence
	_, err = r.files[stream].WriteAt(binary.BigEndian.AppendUint64(nil, sequence), 0)
	return err
}

func (r *reached) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, file := range r.files {
		_ = file.Close() // there is nothing to flush
	}
}

func newReached(dir string) *reached {
	return &reached{dir: filepath.Join(dir, reachedFolder), files: map[string]*os.File{}, last: map[string]uint64{}}
}

// inspect refuses a damaged store before JetStream opens it. JetStream would cut
// a block off at its first bad record without a word, and so undo revocations.
func (b *Broker) inspect() error {
	if b.Clustered() {
		return b.inspectNode()
	}
	entries, err := os.ReadDir(b.reached.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		name := filepath.Join(b.reached.dir, entry.Name())
		noted, err := os.ReadFile(name)
		if err != nil {
			return err
		}
		var last uint64
		_, _ = binary.Decode(noted, binary.BigEndian, &last) // a crash may leave it empty
		stream := blocks{filepath.Join(b.config.Dir, server.JetStreamStoreDir, routerAccount, "streams", entry.Name()), routerAccount, b.config.Encryption.Key}
		if err := b.inspectBlocks(stream, last, strings.HasPrefix(entry.Name(), bucketPrefix)); err != nil {
			return fmt.Errorf("%w. Keep the folder, and restore a backup. To go on without what is lost, "+
				"which may be notifications or revocations, delete %s", err, name)
		}
	}
	return err
}

// inspectNode keeps a node with damage from voting and leading. One whose blocks
// only end too soon gets the rest from the others.
func (b *Broker) inspectNode() error {
	const streams, raftLogs = routerAccount + "/streams/*", server.DEFAULT_SYSTEM_ACCOUNT + "/_js_/*"
	store := filepath.Join(b.config.Dir, server.JetStreamStoreDir)
	for _, pattern := range []string{streams, raftLogs} {
		dirs, _ := fs.Glob(os.DirFS(store), pattern) // which is well formed
		for _, dir := range dirs {
			name := filepath.Base(dir)
			found := blocks{filepath.Join(store, dir), routerAccount, b.config.Encryption.Key}
			if pattern == raftLogs {
				found.scope = name
			}
			err := b.inspectBlocks(found, found.summarised(), pattern == raftLogs || strings.HasPrefix(name, bucketPrefix))
			if errors.Is(err, errShort) {
				// With its summary JetStream would count the rest as deleted, and pass that hole on to other nodes.
				b.config.Log.Error("this node will copy what it lacks from the others", "error", err)
				err = os.Remove(found.summary())
			}
			if err != nil {
				return fmt.Errorf("%w. While the other nodes run, start this one on an empty data folder; it copies all from them", err)
			}
		}
	}
	return nil
}

var errShort = errors.New("the store is damaged, and has lost the end of a stream")

// inspectBlocks reads all blocks, or the newest. In the log, damage further back shows when it is read.
func (b *Broker) inspectBlocks(stream blocks, last uint64, all bool) error {
	if stream.purging() {
		return nil
	}
	numbers, err := stream.numbers()
	var highest uint64
	for i, number := range numbers {
		if i > 0 && !all && highest >= last {
			break
		}
		found, err := stream.examine(number)
		switch path := stream.path(number, ".blk"); {
		case err != nil:
			return err
		case found.broken || found.torn && i > 0:
			return fmt.Errorf("the store is damaged: %s has a bad record", path)
		case found.torn:
			b.config.Log.Error("a block ends within a record: it is damaged, or a crash cut a write short", "file", path)
		}
		highest = max(highest, found.highest)
	}
	if err == nil && highest < last {
		return fmt.Errorf("%w: %s ends at message %d, and had reached %d", errShort, stream.dir, highest, last)
	}
	return err
}
