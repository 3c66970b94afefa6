package main

import (
	"fmt"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/bdi-router/bdi-router/cmd/bdi-router/internal/completion"
)

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"One of ${enum}."`
}

func (c *completionCommand) Run() error {
	_, err := fmt.Print(completion.Scripts[c.Shell])
	return err
}

// completeCommand is what the scripts call.
type completeCommand struct {
	Lines []string `arg:"" help:"The command line, up to the cursor."`
}

func (c *completeCommand) Run(parsed *kong.Context) error {
	for _, candidate := range completion.Candidates(parsed.Model.Node, strings.Join(c.Lines, " ")) {
		if _, err := fmt.Printf("%s\t%s\n", candidate.Word, candidate.Help); err != nil {
			return err
		}
	}
	return nil
}
