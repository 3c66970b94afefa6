package main

import (
	"os"
	"syscall"
	"testing"
)

func expectEmpty(t *testing.T, folder string) {
	t.Helper()
	if left, err := os.ReadDir(folder); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func TestDemoPlaysAndCleansUp(t *testing.T) {
	t.Parallel()
	temporary := t.TempDir()
	start(t, []string{"TMPDIR=" + temporary, "BDI_ROUTER_LISTEN=meant for serve"}, "demo").exits(0,
		`what +urn:epc:id:bic:CSQU3054383\n +where +urn:epc:id:sgln:\S+\n +when +\d{4}\S+\n +why +unloading\n +link +http`, `(?s)gives the whole event.*is revoked.*source refuses the token`, "Every step was checked")
	expectEmpty(t, temporary)
}

func TestDemoStaysUpForTheCommands(t *testing.T) {
	t.Parallel()
	temporary := t.TempDir()
	demo := start(t, []string{"TMPDIR=" + temporary}, "demo", "--keep")
	terminal := []string{demo.await(`export (BDI_ROUTER_URL=\S+)\n`), "BDI_ROUTER_TOKEN=" + demo.await(`export TERMINAL_TOKEN=(\S+)\n`)}
	start(t, terminal, "tail", "container", "--no-follow").exits(0, `(?s)arriving.*unloading.*departing`)
	demo.await(`\n  (http://\S+/sign-in/link\?as=utopia-port.example#\w{26})\n`)
	folder := demo.await(`bdi-router console atlantis-terminal.example --data (\S+)\n`)
	start(t, nil, "console", "any.example", "--operator", "--data", folder).exits(0, `^http://\S+/sign-in/link\?as=any.example#\w{26}\n$`)
	start(t, nil, "console", "no party", "--data", folder).exits(1)
	demo.signal(syscall.SIGINT).exits(0)
	expectEmpty(t, temporary)
}
