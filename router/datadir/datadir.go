// Package datadir creates and opens the router's data folder.
//
// The folder holds the router's identity, readable by its user alone:
//
//	format          the version of this layout
//	router-id       names the router in its tokens
//	id-secret       keys the ids of notifications
//	cursor-secret   seals cursors
//	signing-key     signs tokens; replaced when the key is rotated
//
// The identity is made once, whole and on disk, however many processes race to
// make it. It is never made again: a missing or damaged file is an error.
// Only a folder that was made for a node gives its identity up, for the cluster's.
//
// The folder is also where a command finds the router that runs on it, or
// leaves client secrets for the next one to start.
package datadir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gofrs/flock"

	"github.com/bdi-router/bdi-router/authz"
)

const (
	formatVersion = 1

	formatFile    = "format"
	serveLockFile = "serve.lock"
)

// Dir is an open data folder.
type Dir struct {
	RouterID string
	Keys     *authz.Keys

	// These stay the same when the signing keys rotate.
	IDSecret     [32]byte
	CursorSecret [32]byte

	root string
}

// Open reads the data folder at path. If path is absent or empty, Open first
// creates the folder and says so on notice. It holds no lock once it returns.
func Open(path string, notice io.Writer) (*Dir, error) {
	root, err := filepath.Abs(path)
	if err != nil {
		return nil, fmt.Errorf("find the data folder: %w", err)
	}
	d := &Dir{root: root}
	if err := d.open(notice); err != nil {
		return nil, fmt.Errorf("data folder %s: %w", root, err)
	}
	return d, nil
}

// Exists reports whether there is a data folder at path.
func Exists(path string) bool { return (&Dir{root: path}).hasFormat() }

func (d *Dir) open(notice io.Writer) error {
	if !d.hasFormat() {
		if err := d.create(notice); err != nil {
			return err
		}
	}
	if err := d.checkFormat(); err != nil {
		return err
	}
	return d.readIdentity()
}

// Path returns the absolute path of something in the folder.
func (d *Dir) Path(elem ...string) string {
	return filepath.Join(d.root, filepath.Join(elem...))
}

// Lock claims the folder for one running router, until unlock is called or the
// process ends. Keep unlock: the claim lapses if it is garbage collected.
func (d *Dir) Lock() (unlock func(), err error) {
	lock := flock.New(d.Path(serveLockFile))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock the data folder %s: %w", d.root, err)
	}
	if !locked {
		return nil, fmt.Errorf("the data folder %s is in use by another `bdi-router serve`; stop that one, or give this one its own --data", d.root)
	}
	return func() { _ = lock.Unlock() }, nil
}

// hasFormat is true when in doubt, so that reading the file reports the cause.
func (d *Dir) hasFormat() bool {
	_, err := os.Lstat(d.Path(formatFile))
	return !errors.Is(err, fs.ErrNotExist)
}

func (d *Dir) checkFormat() error {
	text, err := os.ReadFile(d.Path(formatFile))
	if err != nil {
		return err
	}
	version, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil || version < 1 {
		return damaged(formatFile)
	}
	if version > formatVersion {
		return fmt.Errorf("it has format %d and this bdi-router reads only format %d; run a newer bdi-router", version, formatVersion)
	}
	return nil
}

func damaged(name string) error {
	return fmt.Errorf("%s is damaged; restore it from a backup", name)
}

func missing(name string) error {
	return fmt.Errorf("%s is missing; restore it from a backup", name)
}
