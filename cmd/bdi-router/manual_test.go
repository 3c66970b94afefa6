//go:build unix

package main

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bdi-router/bdi-router/router/routertest"
)

// blocks returns a page's code blocks that begin with a pattern, joined.
func blocks(t *testing.T, page, language, beginning string) string {
	t.Helper()
	text, err := os.ReadFile("../../" + page)
	if err != nil {
		t.Fatal(err)
	}
	var all strings.Builder
	for _, block := range regexp.MustCompile("(?s)```"+language+"\n("+beginning+".*?)```").FindAllSubmatch(text, -1) {
		all.Write(block[1])
	}
	if all.Len() == 0 {
		t.Fatalf("%s has no such %s block", page, language)
	}
	return all.String()
}

// paste runs a page's commands in an empty folder, on free ports in place of
// the default ones, and returns their standard output.
func paste(t *testing.T, script string, needs ...string) string {
	t.Helper()
	for _, program := range needs {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip("needs " + program)
		}
	}
	router, source := routertest.FreeAddress(t), routertest.FreeAddress(t)
	script = strings.NewReplacer("127.0.0.1:8080", router, "127.0.0.1:8081", source).Replace(script)
	shell := exec.CommandContext(t.Context(), "bash", "-e", "-o", "pipefail", "-c", script+"wait")
	shell.Dir, shell.SysProcAttr = t.TempDir(), &syscall.SysProcAttr{Setpgid: true}
	shell.Env = append(os.Environ(), "BDI_ROUTER_LISTEN="+router, "BDI_ROUTER_NATS_LISTEN=127.0.0.1:0",
		"BDI_ROUTER_URL=http://"+router, "BDI_ROUTER_SOURCE_LISTEN="+source)
	var stdout, stderr routertest.Output
	shell.Stdout, shell.Stderr, shell.WaitDelay = &stdout, &stderr, 10*time.Second
	if err := shell.Run(); err != nil {
		_ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) // the servers that it left behind, if any
		t.Fatalf("%v:\n%s%s", err, &stdout, &stderr)
	}
	return stdout.String()
}

func TestTheREADMEsWalkThroughWorks(t *testing.T) {
	t.Parallel()
	got := paste(t, blocks(t, "README.md", "sh", "bdi-router serve"), "curl")
	if !strings.Contains(got, `"epcs":["urn:epc:id:bic:CSQU3054383"]`) || strings.Contains(got, "MSKU") {
		t.Errorf("it printed:\n%s", got)
	}
}

func TestTheTutorialPrintsWhatItShows(t *testing.T) {
	t.Parallel()
	const page = "docs/tutorial.md"
	got, shown := paste(t, blocks(t, page, "sh", ""), "curl", "jq"), blocks(t, page, "text", "")
	if !regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(shown), "…", ".*") + "$").MatchString(got) {
		t.Errorf("it printed:\n%s\nbut shows:\n%s", got, shown)
	}
}
