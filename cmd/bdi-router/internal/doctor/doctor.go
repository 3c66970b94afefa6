// Package doctor checks that a router has what it needs: settings, keys, disk,
// clock and the servers that it depends on.
//
// It takes no lock and does not open the store, so it works whether or not the
// router runs. It writes only scratch files, which it removes, and calls only
// servers that the settings name. No finding holds a secret.
package doctor

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/bdi-router/bdi-router/router"
	"github.com/bdi-router/bdi-router/router/datadir"
)

// Verdict is how a check came out.
type Verdict string

// The verdicts.
const (
	OK   Verdict = "ok"
	Warn Verdict = "warn" // the router works, but may not for long
	Fail Verdict = "FAIL"
)

// Finding is the outcome of one check. Unless all is well, Detail has the remedy.
type Finding struct {
	Verdict Verdict
	Check   string
	Detail  string
}

func (v Verdict) of(check, format string, args ...any) Finding {
	return Finding{v, check, fmt.Sprintf(format, args...)}
}

// String is one line, whatever another server has put in the detail.
func (f Finding) String() string {
	lines := strings.FieldsFunc(f.Detail, unicode.IsControl)
	return fmt.Sprintf("%-4s  %s: %s", f.Verdict, f.Check, strings.Join(lines, "; "))
}

// Examine makes every check that applies to a configuration.
func Examine(ctx context.Context, c router.Config) []Finding {
	folder, dir := checkFolder(c.Data)
	var routerID string
	if dir != nil {
		routerID = dir.RouterID
	}
	return slices.Concat(
		[]Finding{checkSettings(ctx, c), folder}, checkStoreKey(c), checkKeyFiles(c), checkCertificates(c),
		checkDisk(c), checkNodes(ctx, c, dir), checkServers(ctx, c, routerID),
	)
}

func checkSettings(ctx context.Context, c router.Config) Finding {
	const check = "settings"
	scratch, err := os.MkdirTemp("", "bdi-router-doctor-")
	if err != nil {
		return Fail.of(check, "they cannot be tried out: %v; set TMPDIR to a folder that this user can write in", err)
	}
	defer os.RemoveAll(scratch)
	if err := router.Rehearse(ctx, c, scratch); err != nil {
		return Fail.of(check, "%v", err)
	}
	return OK.of(check, "serve accepts them")
}

// checkFolder returns the folder too, if there is one that opens.
func checkFolder(path string) (Finding, *datadir.Dir) {
	const check = "data folder"
	if !datadir.Exists(path) {
		return Warn.of(check, "there is none at %s; serve makes one in a new or empty folder, so check --data if this router has run before", path), nil
	}
	dir, err := datadir.Open(path, io.Discard)
	if err != nil {
		return Fail.of(check, "%v", err), nil
	}
	return OK.of(check, "%s has the keys of router %s", dir.Path(), dir.RouterID), dir
}
