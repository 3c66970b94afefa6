package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
)

const (
	routerPackage = "github.com/bdi-router/bdi-router/cmd/bdi-router"

	startTimeout = 5 * time.Minute
	stopTimeout  = time.Minute
	keptLogLines = 10
)

func buildRouter(ctx context.Context, dir string) (string, error) {
	binary := filepath.Join(dir, "bdi-router")
	if printed, err := exec.CommandContext(ctx, "go", "build", "-o", binary, routerPackage).CombinedOutput(); err != nil {
		return "", fmt.Errorf("build the router (run this in its checkout, or give --router): %w\n%s", err, printed)
	}
	return binary, nil
}

// command returns one that the user's own router settings do not reach.
func command(ctx context.Context, binary string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "BDI_ROUTER_") })
	return cmd
}

// output runs one of the router's commands, and returns what it prints.
func output(cmd *exec.Cmd) ([]byte, error) {
	var complaint strings.Builder
	cmd.Stderr = &complaint
	printed, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("bdi-router %s: %w: %s", cmd.Args[1], err, &complaint)
	}
	return printed, nil
}

// readyLine is what a server logs once it takes calls.
type readyLine struct {
	Message string `json:"msg"`
	Listen  string `json:"listen"`
	NATS    string `json:"nats"`
}

// process is a router or the plain relay, as a child of this one.
type process struct {
	readyLine
	startup time.Duration
	metrics string // their address, if it serves them

	cmd    *exec.Cmd
	exited chan struct{}
	err    error // set when exited closes
}

// startProcess returns once the server has logged that it is ready.
func startProcess(ctx context.Context, binary string, args ...string) (*process, error) {
	// Only stop ends it, so that an interrupted run is cleared up in order.
	p := &process{cmd: command(context.WithoutCancel(ctx), binary, args...), exited: make(chan struct{})}
	log, err := p.cmd.StderrPipe()
	if err != nil {
		return nil, err
	}
	began := time.Now()
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	ready := make(chan readyLine, 1)
	go p.watch(log, ready)
	select {
	case p.readyLine = <-ready:
		p.startup = time.Since(began)
		return p, nil
	case <-p.exited:
		err = errors.New("the server ended before it was ready")
	case <-time.After(startTimeout):
		err = errors.New("the server did not log that it is ready")
	case <-ctx.Done():
		err = ctx.Err()
	}
	return nil, errors.Join(err, p.stop())
}

// watch reads the log until the process ends, and keeps its end for the error.
func (p *process) watch(log io.Reader, ready chan<- readyLine) {
	var last []string
	for lines := bufio.NewReader(log); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			break
		}
		last = append(last[max(0, len(last)+1-keptLogLines):], line)
		var parsed readyLine
		if ready == nil || json.Unmarshal([]byte(line), &parsed) != nil {
			continue
		}
		switch parsed.Message {
		case "serving metrics":
			p.metrics = parsed.Listen
		case "ready":
			ready <- parsed
			ready = nil
		}
	}
	if err := p.cmd.Wait(); err != nil {
		p.err = fmt.Errorf("%s: %w; its log ends:\n%s", filepath.Base(p.cmd.Path), err, strings.Join(last, ""))
	}
	close(p.exited)
}

// stop ends the process, and returns an error unless it ended cleanly.
func (p *process) stop() error {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // fails if it has ended already
	kill := time.AfterFunc(stopTimeout, func() { _ = p.cmd.Process.Kill() })
	defer kill.Stop()
	<-p.exited
	return p.err
}
