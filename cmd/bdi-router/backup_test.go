package main

import (
	"bytes"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/bdi-router/bdi-router/router"
	"github.com/bdi-router/bdi-router/router/routertest"
)

func namesIn(t *testing.T, dir string) (names []string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestBackupRestoreAndConfirm(t *testing.T) {
	t.Parallel()
	r, folder := routertest.Start(t), t.TempDir()
	terminal, forwarder := r.Party("terminal"), r.Party("forwarder")
	terminal.Channel("cargo")
	one, other := forwarder.Granted(terminal, "cargo", routertest.Pull), forwarder.Granted(terminal, "cargo", routertest.Pull)
	terminal.Publish("cargo", routertest.Event("loading", "secret-box"))
	archive, data := filepath.Join(folder, "archive"), filepath.Join(folder, "data")
	key := write(t, filepath.Join(t.TempDir(), "key"), strings.Repeat("k", 32)+"\n")

	start(t, as(terminal), "backup", archive).exits(1, "only an operator")
	start(t, nil, "backup", folder, "--data", r.Config.Data).exits(1, "no plain file")
	start(t, as(r.Operator("operator")), "backup", archive, "--exclusive").exits(0, `backup op_\w+: \d+ of \d+ messages`, "Saved")
	start(t, nil, "backup", archive, "--data", r.Config.Data).exits(0, "download: ", "check: ")
	if info, err := os.Stat(archive); err != nil || info.Mode().Perm() != 0o600 || len(namesIn(t, folder)) != 1 {
		t.Fatalf("the archive is %v, %v, among %v", info, err, namesIn(t, folder))
	}
	routertest.Eventually(t, "the router to remove its archives", func() bool { return routertest.Files(t, r.Broker) == 0 })
	start(t, nil, "operation", "list", "--data", r.Config.Data).exits(0, `(?s)backup +succeeded.*backup +succeeded`)

	start(t, nil, "restore", archive, "--check", "--data", data).exits(0, "is whole")
	start(t, nil, "restore", archive, "--data", r.Config.Data, "--replace").exits(1, "is in use")
	start(t, nil, "restore", archive, "--data", folder, "--replace").exits(1, "not a data folder")
	start(t, nil, "restore", archive, "--data", data).exits(0, "restore: ", "Restored the backup")
	start(t, nil, "restore", archive, "--data", data).exits(1, "add --replace")
	aside := start(t, nil, "restore", archive, "--data", data, "--replace", "--encryption-key-file", key).exits(0).await(`is now (\S+)\.\n`)
	if names := namesIn(t, folder); !slices.Equal(names, []string{"archive", "data", filepath.Base(aside)}) {
		t.Errorf("beside the folder are %v", names)
	}
	blocks, _ := filepath.Glob(filepath.Join(data, "jetstream/*/streams/LOG_1/msgs/*.blk"))
	if block, err := os.ReadFile(blocks[0]); err != nil || len(block) == 0 || bytes.Contains(block, []byte("secret-box")) {
		t.Errorf("the restored store is not encrypted: %v", err)
	}

	serveFolder(t, data).exits(1, "--encryption-key-file")
	serveFolder(t, data, "--encryption-key-file", write(t, key+".short", "k")).exits(1, "fewer than 32")
	serve := serveFolder(t, data, "--encryption-key-file", key)
	terminal.URL = serve.await(`ready url=(\S+)`)
	forwarder.URL = terminal.URL
	start(t, as(terminal), "confirm").exits(2, "give one of")
	start(t, as(terminal), "confirm", one.ID).exits(0, "Status +active")
	forwarder.Call("GET /v1/subscriptions/"+other.ID, "").Must(http.StatusOK, `"status":"suspended"`)
	start(t, nil, "confirm", "--everyone", "--data", data).exits(0, "Confirmed 1 grant,")
	forwarder.Call("GET /v1/subscriptions/"+other.ID+"/notifications", "").Must(http.StatusOK, "secret-box")
	serve.signal(syscall.SIGTERM).exits(0)
}

func TestADamagedArchiveIsRefusedAndTheDataStays(t *testing.T) {
	t.Parallel()
	r, folder := routertest.Start(t), t.TempDir()
	archive, terminal := filepath.Join(folder, "archive"), r.Party("terminal")
	start(t, nil, "backup", archive, "--data", r.Config.Data).exits(0)
	later := terminal.Channel("later")
	r.Shutdown()
	whole, err := os.ReadFile(archive)
	if err != nil {
		t.Fatal(err)
	}
	damaged, random := [][]byte{nil, whole[:len(whole)/2], whole[:len(whole)-1], whole[1:], append(slices.Clip(whole), '\n')}, rand.New(rand.NewPCG(1, 1))
	for _, at := range []int{10, random.IntN(len(whole)), random.IntN(len(whole)), len(whole) - 5} {
		flipped := slices.Clone(whole)
		flipped[at] ^= 1
		damaged = append(damaged, flipped)
	}
	for _, content := range damaged {
		start(t, nil, "restore", write(t, archive, string(content)), "--data", r.Config.Data, "--replace").exits(1, "damaged")
	}
	if beside, _ := filepath.Glob(r.Config.Data + ".*"); beside != nil {
		t.Errorf("beside the folder are %v", beside)
	}
	r.Restart()
	terminal.Call("GET "+later, "").Must(http.StatusOK)
}

func TestOperationCommands(t *testing.T) {
	t.Parallel()
	r := routertest.Start(t, func(c *router.Config) { c.MaxEvents = 2 })
	terminal, folder := r.Party("terminal"), t.TempDir()
	terminal.Channel("cargo")
	run := func(args ...string) *process { return start(t, as(terminal), args...) }
	file := write(t, filepath.Join(folder, "many.jsonl"), routertest.Event("loading", "a")+routertest.Event("loading", "b")+routertest.Event("loading", "c"))
	run("publish", "cargo", file).exits(0, "so it is imported", "3 stored, 0 repeated")
	run("operation", "import", "cargo", file).exits(0, "Status +succeeded", "Repeated +3")

	saved := filepath.Join(folder, "saved")
	run("operation", "export", "cargo", "-o", saved).exits(0, "Status +succeeded")
	id := run("operation", "export", "cargo", "--no-wait").exits(0).await(`op_\w+`)
	run("operation", "wait", id).exits(0, "Result +/v1/operations/result/")
	if content, _ := os.ReadFile(saved); strings.Count(string(content), "\n") != 3 || string(content) != run("operation", "download", id, "-").exits(0).stdout.String() {
		t.Errorf("the export is %q", content)
	}
	run("operation", "log", id).exits(0, `(?s)Submitted by terminal.*Started.*Succeeded`)
	run("operation", "delete", id).exits(0)
	run("operation", "get", id).exits(1, "no such operation")

	run("operation", "purge", "cargo").exits(2, "--before")
	id = run("operation", "purge", "cargo", "--all", "--start-after", "1h").exits(0, "sleeping").await(`op_\w+`)
	run("operation", "cancel", id).exits(0, "cancelled")
	run("operation", "wait", id).exits(1, "ended as cancelled")
	run("operation", "purge", "cargo", "--all").exits(0, "3 of 3 notifications")
	run("operation", "export-audit", "--csv", "-o", "-").exits(0, ",channel.purged,")
	run("operation", "redrive").exits(0, "succeeded")
	run("operation", "purge-log", "--before", "2020-01-01").exits(1, "only an operator")
	run("operation", "list", "--name", "purge", "--json").exits(0, `"status":"cancelled".*"status":"succeeded"`)
}
