//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// askShell has scripts that load the completion, and print what it offers for $LINE.
var askShell = map[string][]string{
	"bash": {"--norc", "-c", `eval "$(bdi-router completion bash)"
		[[ $(complete -p bdi-router) =~ -F\ ([^ ]+) ]]
		COMP_LINE=$LINE COMP_POINT=${#LINE} "${BASH_REMATCH[1]}" bdi-router
		printf '%s\n' "${COMPREPLY[@]}"`},
	"fish": {"--no-config", "-c", `bdi-router completion fish | source; complete -C $LINE | cut -f1`},

	// zsh completes only on a terminal, so the test presses Tab on one and records what is added.
	"zsh": {"-f", "-c", `zmodload zsh/zpty; zpty shell zsh -f -i
		zpty -w shell 'autoload compinit; compinit -u -D; eval "$(bdi-router completion zsh)"'
		zpty -w shell 'compadd() { local -a m; [[ $* == *-[ADO]\ * ]] || { builtin compadd -O m "$@"; print -l -- $m >>offered }; builtin compadd "$@" }'
		zpty -w shell 'touch offered; comppostfuncs=(exit)'
		zpty -w -n shell "$LINE"$'\t'
		zpty -r shell >/dev/null; cat offered`},
}

func TestShellsComplete(t *testing.T) {
	t.Parallel()
	for shell, args := range askShell {
		t.Run(shell, func(t *testing.T) {
			t.Parallel()
			if _, err := exec.LookPath(shell); err != nil {
				t.Skip("needs " + shell)
			}
			for line, want := range map[string]string{
				"su":                                     "subscription",
				"subscription re":                        "redrive replay request resume revoke",
				"channel --url list l":                   "list log",
				"channel set container --json --no-is":   "--no-isolated",
				"serve --listen :80 --tls":               "--tls-cert --tls-key",
				"serve --log-format ":                    "json text",
				"serve --log-format=j":                   "json",
				"audit --lab":                            "--label",
				"completion ":                            "bash fish zsh",
				"_":                                      "",
				"publish container --label '$(exit)' ev": "events.xml",
			} {
				command := exec.CommandContext(t.Context(), shell, args...)
				command.Dir = t.TempDir()
				command.Env = append(os.Environ(), "LINE=bdi-router "+line, "HOME="+t.TempDir(), "TERM=xterm")
				write(t, filepath.Join(command.Dir, "events.xml"), "")
				if shell == "bash" && want == "events.xml" {
					want = "" // which makes bash offer files
				}
				printed, err := command.Output()
				offered := strings.Fields(strings.ReplaceAll(string(printed), "--log-format=", ""))
				if slices.Sort(offered); err != nil || strings.Join(slices.Compact(offered), " ") != want {
					t.Errorf("%q gave %q and %v, want %q", line, offered, err, want)
				}
			}
		})
	}
}
