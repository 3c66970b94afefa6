package datadir

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
)

const (
	// nodeFile names the node, once the folder is a member of a cluster.
	nodeFile = "node"

	// joiningFile marks a folder that was made for a node, and whose identity
	// will give way to the cluster's.
	joiningFile = "joining"

	// A cluster's store has a folder of its own, as JetStream would take the
	// streams of a router that ran alone for strays, and delete them.
	clusterStore = "cluster"
	aloneStore   = "jetstream"
)

// Node returns the name under which the folder has joined a cluster, or "".
func (d *Dir) Node() (string, error) {
	name, err := os.ReadFile(d.Path(nodeFile))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return strings.TrimSpace(string(name)), err
}

// Joining reports whether the folder waits for a cluster's identity.
func (d *Dir) Joining() bool {
	_, err := os.Lstat(d.Path(joiningFile))
	return err == nil
}

// BeginJoining marks a new folder as one that waits for a cluster's identity.
func (d *Dir) BeginJoining() error { return writeFile(d.Path(joiningFile), nil) }

// Store is the folder in which the broker of a node or of a router alone stores.
func Store(path string, clustered bool) string {
	d := &Dir{root: path}
	if clustered {
		return d.Path(clusterStore)
	}
	return d.Path()
}

// Fingerprint is the same for folders with one identity, and tells nothing of it.
func (d *Dir) Fingerprint() string {
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Append(nil, "a bdi-router's identity: ", d.RouterID, d.IDSecret, d.CursorSecret)))
}

// Identity returns the files that make the folder this router's, by name.
func (d *Dir) Identity() (files map[string][]byte, err error) {
	files = map[string][]byte{}
	for _, name := range IdentityFiles {
		if files[name], err = d.read(name); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// Adopt gives a folder that is joining another's Identity.
func (d *Dir) Adopt(files map[string][]byte) error {
	for _, name := range IdentityFiles {
		if err := replaceFile(d.Path(name), files[name]); err != nil {
			return err
		}
	}
	return errors.Join(d.checkFormat(), d.readIdentity())
}

// Join makes the folder a member of a cluster for good, and removes the store
// that it had alone. It can be repeated.
func (d *Dir) Join(node string) error {
	if err := replaceFile(d.Path(nodeFile), fmt.Appendln(nil, node)); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(d.Path(joiningFile)), os.RemoveAll(d.Path(aloneStore)))
}
