package routertest

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
)

// build compiles the command once for a test run. The result stays in the
// user's cache, one for each package that tests it, and is linked again only
// when the source has changed.
var build = sync.OnceValues(func() (string, error) {
	cache, cacheErr := os.UserCacheDir()
	tested, err := os.Getwd()
	if err := errors.Join(cacheErr, err); err != nil {
		return "", err
	}
	path := filepath.Join(cache, "bdi-router-test", fmt.Sprintf("%.8x", sha256.Sum256([]byte(tested))), "bdi-router.exe")
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-o", path, "github.com/bdi-router/bdi-router/cmd/bdi-router").CombinedOutput(); err != nil {
		return "", fmt.Errorf("build the command: %w\n%s", err, output)
	}
	return path, nil
})

// Command returns the real bdi-router command with these arguments, free of
// the BDI_ROUTER_ variables around the test.
func Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	path, err := build()
	if err != nil {
		t.Fatal(err)
	}
	command := exec.Command(path, args...)
	command.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "BDI_ROUTER_") })
	return command
}

// Process is the real command serving one data folder.
type Process struct {
	Data  string
	Flags []string

	// URL and NATS change at each start.
	URL, NATS string

	t       testing.TB
	tokens  map[string]string
	command *exec.Cmd
	log     *Output
	exited  chan struct{}
}

// StartProcess runs serve in a new folder until the test ends, on free ports,
// with loopback sinks allowed and with further flags.
func StartProcess(t testing.TB, flags ...string) *Process {
	t.Helper()
	p := newProcess(t, flags...)
	p.Start()
	return p
}

func newProcess(t testing.TB, flags ...string) *Process {
	t.Helper()
	if testing.Short() {
		t.Skip("builds and runs the real binary")
	}
	return &Process{t: t, Data: filepath.Join(t.TempDir(), "data"), Flags: flags, tokens: map[string]string{}}
}

// Start is Launch, and waits until the router is ready.
func (p *Process) Start() {
	p.t.Helper()
	if p.Launch(); !p.Await() {
		p.t.Fatalf("the router ended: %s", p.command.ProcessState)
	}
}

// Await waits until the router is ready, or has ended, and reports which.
func (p *Process) Await() (ready bool) {
	p.t.Helper()
	Eventually(p.t, "the router to be ready", func() bool {
		_, rest, _ := strings.Cut(p.Log(), `"msg":"ready",`)
		line, _, _ := strings.Cut(rest, "\n")
		var at struct{ Listen, NATS string }
		if ready = json.Unmarshal([]byte("{"+line), &at, json.MatchCaseInsensitiveNames(true)) == nil; ready {
			p.URL, p.NATS = "http://"+at.Listen, at.NATS
		}
		return ready || p.Ended()
	})
	return ready
}

// Ended reports whether the latest process is gone.
func (p *Process) Ended() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Signal sends the process a signal.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	if err := p.command.Process.Signal(signal); err != nil {
		p.t.Fatal(err)
	}
}

// Launch starts the process again, once the last one has ended.
func (p *Process) Launch() {
	p.t.Helper()
	command, log, exited := Command(p.t, append([]string{
		"serve", "--data", p.Data, "--listen", "127.0.0.1:0", "--nats-listen", "127.0.0.1:0",
		"--allow-sinks", "127.0.0.0/8", "--log-format", "json", "--log-level", "debug",
	}, p.Flags...)...), &Output{}, make(chan struct{})
	command.Stderr = log
	if err := command.Start(); err != nil {
		p.t.Fatal(err)
	}
	go func() {
		_ = command.Wait() // ProcessState has the outcome
		close(exited)
	}()
	p.command, p.log, p.exited = command, log, exited
	p.t.Cleanup(func() {
		if p.command != command {
			return
		}
		if p.Kill(); p.t.Failed() {
			p.t.Logf("the router's log ends:\n%s", p.Log()[max(0, len(p.Log())-4000):])
		}
	})
}

// Kill ends the process with SIGKILL, and waits until it is gone.
func (p *Process) Kill() {
	_ = p.command.Process.Kill() // fails only if it has ended
	<-p.exited
}

// Stop interrupts the process, which must then end with success.
func (p *Process) Stop() {
	p.t.Helper()
	p.Signal(os.Interrupt)
	if <-p.exited; !p.command.ProcessState.Success() {
		p.t.Fatalf("the router ended: %s", p.command.ProcessState)
	}
}

// Log is what the latest process has logged, at every level.
func (p *Process) Log() string { return p.log.String() }

// Party returns a party that calls the process that runs now.
func (p *Process) Party(id string) *Party {
	p.t.Helper()
	if p.tokens[id] == "" {
		token, err := Command(p.t, "token", id, "--data", p.Data).Output()
		if err != nil {
			p.t.Fatalf("make a token: %v", err)
		}
		p.tokens[id] = strings.TrimSpace(string(token))
	}
	return &Party{T: p.t, ID: id, URL: p.URL, Token: p.tokens[id]}
}
