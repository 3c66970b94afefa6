// Command bdi-router runs an event router for logistics, and calls one.
//
// Results go to standard output and everything else to standard error. The
// exit status is 0 on success, 1 on failure and 2 for a wrong command line or
// configuration file.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/bdi-router/bdi-router/cmd/bdi-router/internal/settings"
)

type commands struct {
	Demo    demoCommand    `cmd:"" group:"Running a router" help:"Play the whole story on a router of its own."`
	Serve   serveCommand   `cmd:"" group:"Running a router" help:"Run the router."`
	Doctor  doctorCommand  `cmd:"" group:"Running a router" help:"Check the settings, keys, disk, clock, registers and peers."`
	Token   tokenCommand   `cmd:"" group:"Running a router" help:"Print a token for a party, signed with the data folder's key."`
	Console consoleCommand `cmd:"" group:"Running a router" help:"Print a one-time link that signs a party in to the web console."`
	Party   partyCommand   `cmd:"" group:"Running a router" help:"Register, suspend and alias parties, and revoke tokens."`
	Key     keyCommand     `cmd:"" group:"Running a router" help:"Rotate and retire the router's signing keys."`
	Backup  backupCommand  `cmd:"" group:"Running a router" help:"Save one archive of a running router."`
	Restore restoreCommand `cmd:"" group:"Running a router" help:"Make a data folder from an archive."`
	Version versionCommand `cmd:"" group:"Running a router" help:"Print the version."`

	Channel      channelCommand      `cmd:"" group:"Using a router" help:"Create, list and change channels."`
	Subscription subscriptionCommand `cmd:"" group:"Using a router" help:"Ask for a channel, decide on requests, and look after deliveries."`
	Publish      publishCommand      `cmd:"" group:"Using a router" help:"Publish events from files, folders or standard input."`
	Tail         tailCommand         `cmd:"" group:"Using a router" help:"Print notifications as they come, with no webhook."`
	Job          jobCommand          `cmd:"" group:"Using a router" help:"Ask to be notified at a time or on a schedule."`
	Operation    operationCommand    `cmd:"" group:"Using a router" help:"Import, export, redrive and purge, and follow such long work."`
	Confirm      confirmCommand      `cmd:"" group:"Using a router" help:"Put grants back in force after a restore."`
	Service      serviceCommand      `cmd:"" group:"Using a router" help:"Register services on the bus, and say who may call them."`
	Rule         ruleCommand         `cmd:"" group:"Using a router" help:"Forward notifications to channels, routers, webhooks and NATS servers."`
	Audit        auditCommand        `cmd:"" group:"Using a router" help:"List or export your audit trail."`
	Verify       verifyCommand       `cmd:"" group:"Using a router" help:"Check a closed channel's signed log, offline."`
	Follow       followCommand       `cmd:"" group:"Using a router" help:"Fetch the data behind a notification's link."`
	Source       sourceCommand       `cmd:"" group:"Using a router" help:"Serve a folder to the consumers of your links."`

	Completion completionCommand `cmd:"" group:"Using a router" help:"Print the completion script for bash, zsh or fish."`
	Complete   completeCommand   `cmd:"" name:"__complete" hidden:""`
}

// BeforeResolve is called by kong, once it has applied defaults and variables.
func (*commands) BeforeResolve(parsed *kong.Context) error { return settings.ApplyFile(parsed) }

func main() {
	defer runtime.KeepAlive(make([]byte, heapFloor))
	settings.DropEmptyVariables()
	parser := kong.Must(&commands{},
		kong.Name("bdi-router"), kong.Description("An event router for logistics."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
		kong.BindTo(context.Background(), (*context.Context)(nil)), settings.Variables())
	parsed, err := parser.Parse(usualSpellings(os.Args[1:]))
	if err != nil {
		exit(2, fmt.Errorf("%w\nsee `%s --help`", err, commandOf(err)))
	}
	if err := parsed.Run(); err != nil {
		exit(1, err)
	}
}

// usualSpellings takes the ways in which other programs are asked for help and their version.
func usualSpellings(args []string) []string {
	switch {
	case len(args) == 0:
		return []string{"--help"}
	case args[0] == "help":
		return append(args[1:], "--help")
	case args[0] == "--version":
		return []string{"version"}
	}
	return args
}

// commandOf names the command as far as a wrong command line was understood.
func commandOf(err error) string {
	words := []string{"bdi-router"}
	if wrong, ok := errors.AsType[*kong.ParseError](err); ok {
		for _, step := range wrong.Context.Path {
			if step.Command != nil {
				words = append(words, step.Command.Name)
			}
		}
	}
	return strings.Join(words, " ")
}

func exit(status int, err error) {
	for line := range strings.SplitSeq(err.Error(), "\n") {
		say("bdi-router: %s", line)
	}
	os.Exit(status)
}

// untilSignal ends with the first SIGINT or SIGTERM. A second one ends the process.
func untilSignal(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
