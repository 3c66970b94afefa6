package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

var residentSize = regexp.MustCompile(`VmRSS:\s*(\d+) kB`)

// rss is the process's resident memory, in megabytes.
func (p *process) rss() (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	if err != nil {
		return 0, fmt.Errorf("read the router's memory use: %w", err)
	}
	found := residentSize.FindSubmatch(status)
	if found == nil {
		return 0, errors.New("read the router's memory use: it has ended")
	}
	kibibytes, err := strconv.ParseFloat(string(found[1]), 64)
	return kibibytes * 1024 / 1e6, err
}

// peakRSS is the highest rss that is seen while main runs.
func (p *process) peakRSS(ctx context.Context, main func(context.Context) error) (peak float64, err error) {
	var mu sync.Mutex
	err = during(ctx, 20, func(int) error {
		rss, err := p.rss()
		mu.Lock()
		defer mu.Unlock()
		peak = max(peak, rss)
		return err
	}, main)
	return peak, err
}

// processorTime is what the process has used so far, in user and system mode.
func (p *process) processorTime() (time.Duration, error) {
	const tick = 10 * time.Millisecond // Linux's USER_HZ
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.cmd.Process.Pid))
	if err != nil {
		return 0, fmt.Errorf("read the router's processor time: %w", err)
	}
	// The fields that follow the program's name begin with the third; these are the 14th and 15th.
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	var user, system time.Duration
	_, err = fmt.Sscan(fields[11]+" "+fields[12], &user, &system)
	return (user + system) * tick, err
}
