package main

import (
	"errors"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/bdi-router/bdi-router/router/routertest"
)

// TestMain puts this binary on the PATH as bdi-router, so that tests run it as a real process.
func TestMain(m *testing.M) {
	_ = os.Setenv("GORACE", "atexit_sleep_ms=0") // or each process takes a second longer
	testscript.Main(m, map[string]func(){"bdi-router": main})
}

// process is a running bdi-router.
type process struct {
	t              *testing.T
	command        *exec.Cmd
	stdout, stderr routertest.Output
	ended          chan struct{}
}

// start runs bdi-router with further variables, until the test ends at the latest.
func start(t *testing.T, variables []string, args ...string) *process {
	t.Helper()
	p := &process{t: t, command: exec.CommandContext(t.Context(), "bdi-router", args...), ended: make(chan struct{})}
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "BDI_ROUTER_") })
	p.command.Env, p.command.Dir = slices.Concat(inherited, variables), t.TempDir()
	p.command.Stdout, p.command.Stderr = &p.stdout, &p.stderr
	if err := p.command.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = p.command.Wait() // exits reads the status
		close(p.ended)
	}()
	t.Cleanup(func() { <-p.ended })
	return p
}

func (p *process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// await waits for a pattern on either output, and returns its last group.
func (p *process) await(pattern string) string {
	p.t.Helper()
	var match []string
	routertest.Eventually(p.t, pattern, func() bool {
		ended := p.hasEnded()
		match = regexp.MustCompile(pattern).FindStringSubmatch(p.stdout.String() + p.stderr.String())
		return match != nil || ended
	})
	if match == nil {
		p.t.Fatalf("%v ended without %q:\n%s%s", p.command.Args, pattern, &p.stdout, &p.stderr)
	}
	return match[len(match)-1]
}

// exits waits for the end, and checks the status and the patterns in the output.
func (p *process) exits(status int, patterns ...string) *process {
	p.t.Helper()
	routertest.Eventually(p.t, "the process to end", p.hasEnded)
	if got := p.command.ProcessState.ExitCode(); got != status {
		p.t.Fatalf("%v: status %d, want %d:\n%s%s", p.command.Args, got, status, &p.stdout, &p.stderr)
	}
	for _, pattern := range patterns {
		p.await(pattern)
	}
	return p
}

func (p *process) signal(signal syscall.Signal) *process {
	p.t.Helper()
	if err := p.command.Process.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		p.t.Fatal(err)
	}
	return p
}

func as(party *routertest.Party) []string {
	return []string{"BDI_ROUTER_URL=" + party.URL, "BDI_ROUTER_TOKEN=" + party.Token}
}

func write(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
