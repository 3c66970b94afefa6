package datadir_test

import (
	"bytes"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/bdi-router/bdi-router/router/datadir"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, path string) *datadir.Dir {
	t.Helper()
	d, err := datadir.Open(path, io.Discard)
	check(t, err)
	return d
}

func sameIdentity(a, b *datadir.Dir) bool {
	return a.RouterID == b.RouterID && a.IDSecret == b.IDSecret && a.CursorSecret == b.CursorSecret &&
		bytes.Equal(a.Keys.JWKS(), b.Keys.JWKS())
}

// snapshot maps every path under root to its mode and content.
func snapshot(t *testing.T, root string) map[string]string {
	t.Helper()
	files := map[string]string{}
	check(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		check(t, err)
		content, _ := os.ReadFile(path) // a folder has none
		files[path] = info.Mode().String() + " " + string(content)
		return nil
	}))
	return files
}

func wantRefusedUntouched(t *testing.T, path, cause string) {
	t.Helper()
	before := snapshot(t, path)
	if _, err := datadir.Open(path, io.Discard); err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("got %v, want an error with %q", err, cause)
	}
	if !maps.Equal(before, snapshot(t, path)) {
		t.Error("the folder was changed")
	}
}

func TestFirstUseCreatesAPrivateFolder(t *testing.T) {
	path := filepath.Join(t.TempDir(), "deep", "data")
	d := open(t, path)
	for name, file := range snapshot(t, path) {
		if !strings.HasPrefix(file, "drwx------") && !strings.HasPrefix(file, "-rw-------") {
			t.Errorf("%s has mode %.10s", name, file)
		}
	}
	if got := d.Path("a", "b"); got != filepath.Join(path, "a", "b") {
		t.Errorf("Path gives %s", got)
	}
	other := open(t, t.TempDir())
	if d.IDSecret == d.CursorSecret || d.IDSecret == other.IDSecret || d.RouterID == other.RouterID {
		t.Error("the identity is not random")
	}
	if !sameIdentity(d, open(t, path)) {
		t.Error("the identity changed on reopening")
	}
}

func TestRacingOpensAgree(t *testing.T) {
	path := filepath.Join(t.TempDir(), "data")
	var (
		dirs    [16]*datadir.Dir
		errs    [16]error
		notices [16]strings.Builder
		racers  sync.WaitGroup
	)
	for n := range dirs {
		racers.Go(func() { dirs[n], errs[n] = datadir.Open(path, &notices[n]) })
	}
	racers.Wait()
	var said strings.Builder
	for n := range dirs {
		check(t, errs[n])
		if !sameIdentity(dirs[0], dirs[n]) {
			t.Fatal("two identities were made")
		}
		said.WriteString(notices[n].String())
	}
	if strings.Count(said.String(), "Created the data folder "+path) != 1 {
		t.Errorf("the notices were %q", &said)
	}
}

func TestFreshVolumeIsUsed(t *testing.T) {
	path := t.TempDir()
	check(t, os.Chmod(path, 0o755))
	check(t, os.Mkdir(filepath.Join(path, "lost+found"), 0o700))
	open(t, path)
	if mode := snapshot(t, path)[path]; mode != "drwx------ " {
		t.Errorf("the folder has mode %s", mode)
	}
}

func TestInterruptedCreationStartsOver(t *testing.T) {
	d := open(t, t.TempDir())
	check(t, os.Rename(d.Path("format"), d.Path("format.new")))
	check(t, os.Truncate(d.Path("id-secret"), 3))
	if !sameIdentity(open(t, d.Path()), open(t, d.Path())) {
		t.Error("the identity changed on reopening")
	}
}

func TestForeignFolderIsRefused(t *testing.T) {
	notes := filepath.Join(t.TempDir(), "notes.txt")
	check(t, os.WriteFile(notes, []byte("mine"), 0o644))
	wantRefusedUntouched(t, filepath.Dir(notes), "not a data folder")
	wantRefusedUntouched(t, notes, "not a directory")
}

func TestNewerFormatIsRefused(t *testing.T) {
	path := t.TempDir()
	check(t, os.WriteFile(filepath.Join(path, "format"), []byte("2\n"), 0o600))
	wantRefusedUntouched(t, path, "it has format 2")
}

func TestLostFilesAreNeverMadeAgain(t *testing.T) {
	for _, name := range []string{"format", "router-id", "id-secret", "cursor-secret", "signing-key"} {
		t.Run(name, func(t *testing.T) {
			d := open(t, t.TempDir())
			for _, content := range []string{"", "abcd", strings.Repeat("\x00", 65)} {
				check(t, os.WriteFile(d.Path(name), []byte(content), 0o600))
				wantRefusedUntouched(t, d.Path(), name+" is damaged")
			}
			check(t, os.Remove(d.Path(name)))
			wantRefusedUntouched(t, d.Path(), "is missing")
		})
	}
}

func TestOneRouterAtATime(t *testing.T) {
	path := t.TempDir()
	unlock, err := open(t, path).Lock()
	check(t, err)

	second := open(t, path)
	if _, err := second.Lock(); err == nil || !strings.Contains(err.Error(), "in use by another") {
		t.Fatalf("the second lock gave %v", err)
	}
	unlock()
	unlock, err = second.Lock()
	check(t, err)
	unlock()
}
