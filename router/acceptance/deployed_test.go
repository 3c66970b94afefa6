//go:build unix

package acceptance

import (
	"cmp"
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/bdi-router/bdi-router/router/routertest"
)

// deployedUser is the image's. Tests that run as root give the router this one.
const deployedUser = 65532

var (
	deployedPath    = regexp.MustCompile(`/(etc|var/lib)/bdi-router`)
	deployedAddress = regexp.MustCompile(`[\w.-]+:6222|(0\.0\.0\.0|127\.0\.0\.1):\d+`)
)

// deployed is a machine or container, laid out under a folder. The router's
// paths lead there, and its addresses to free ports on loopback.
type deployed struct {
	t    *testing.T
	root string
	env  []string

	// nodes has the address on loopback for each cluster address.
	nodes map[string]string

	// client trusts certificate.
	client           *http.Client
	certificate, key string
}

// newDeployed mounts an empty volume as Kubernetes does under fsGroup: the top
// folder is root's, open to the group, and holds lost+found.
func newDeployed(t *testing.T, volume string) *deployed {
	server := httptest.NewTLSServer(nil)
	t.Cleanup(server.Close)
	certificate, key := loopbackPEM(t, server)
	d := &deployed{t: t, root: t.TempDir(), client: server.Client(), certificate: string(certificate), key: string(key)}
	d.check(os.Chmod(filepath.Dir(d.root), 0o755))
	d.check(os.MkdirAll(d.root+volume+"/lost+found", 0o755))
	if os.Geteuid() == 0 {
		d.check(os.Chown(d.root+volume, 0, deployedUser))
	}
	d.check(errors.Join(os.Chmod(d.root+volume, 0o775|fs.ModeSetgid), os.Chmod(d.root+volume+"/lost+found", 0o700)))
	// Another user cannot reach the command where it was built.
	d.check(exec.Command("install", "-m", "755", routertest.Command(t).Path, d.root+"/bdi-router").Run())
	return d
}

func (d *deployed) check(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

func (d *deployed) write(path, text string) {
	d.t.Helper()
	d.check(os.MkdirAll(filepath.Dir(d.root+path), 0o755))
	d.check(os.WriteFile(d.root+path, []byte(d.local(text)), 0o644))
}

func (d *deployed) local(text string) string {
	return deployedAddress.ReplaceAllStringFunc(deployedPath.ReplaceAllString(text, d.root+"$0"), func(address string) string {
		return cmp.Or(d.nodes[address], "127.0.0.1:0")
	})
}

func (d *deployed) command(args ...string) *exec.Cmd {
	command := exec.CommandContext(d.t.Context(), d.root+"/bdi-router")
	command.Dir, command.Env = d.root, []string{}
	for _, arg := range args {
		command.Args = append(command.Args, d.local(arg))
	}
	for _, variable := range d.env {
		command.Env = append(command.Env, d.local(variable))
	}
	if os.Geteuid() == 0 {
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: deployedUser, Gid: deployedUser}}
	}
	return command
}

// run runs a command that must succeed.
func (d *deployed) run(args ...string) {
	d.t.Helper()
	if output, err := d.command(args...).CombinedOutput(); err != nil {
		d.t.Fatalf("%v: %v\n%s", args, err, output)
	}
}

// serve starts the router, and returns the address of its HTTP listener. Stop
// sends what systemd and container engines do.
func (d *deployed) serve(args ...string) (address string, stop func()) {
	d.t.Helper()
	ready, stop := d.start(args...)
	return ready(), stop
}

// start is serve, but leaves the waiting to ready.
func (d *deployed) start(args ...string) (ready func() (address string), stop func()) {
	d.t.Helper()
	log, err := os.CreateTemp(d.root, "log")
	d.check(err)
	defer log.Close()
	command, exited := d.command(args...), make(chan struct{})
	command.Stderr = log
	d.check(command.Start())
	go func() {
		_ = command.Wait() // ProcessState has the outcome
		close(exited)
	}()
	d.t.Cleanup(func() { <-exited })
	return func() string { return d.awaitReady(log.Name(), exited) }, func() {
		d.t.Helper()
		d.check(command.Process.Signal(syscall.SIGTERM))
		if <-exited; !command.ProcessState.Success() {
			d.t.Fatalf("the router ended: %s", command.ProcessState)
		}
	}
}

func (d *deployed) awaitReady(log string, exited <-chan struct{}) (address string) {
	d.t.Helper()
	routertest.Eventually(d.t, "the router to be ready", func() bool {
		ended := hasEnded(exited)
		text, err := os.ReadFile(log)
		if err != nil || ended {
			d.t.Fatalf("the router ended: %v\n%s", err, text)
		}
		for line := range strings.Lines(string(text)) {
			var entry struct{ Listen string }
			if json.Unmarshal([]byte(line), &entry, json.MatchCaseInsensitiveNames(true)) == nil && strings.Contains(line, `"msg":"ready"`) {
				address = entry.Listen
			}
		}
		return address != ""
	})
	return address
}

func hasEnded(exited <-chan struct{}) bool {
	select {
	case <-exited:
		return true
	default:
		return false
	}
}

func (d *deployed) probe(url string) {
	d.t.Helper()
	response, err := d.client.Get(url)
	d.check(err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		d.t.Fatalf("%s answers %s", url, response.Status)
	}
}
