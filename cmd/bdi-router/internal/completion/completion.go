// Package completion completes a command line from the command tree.
//
// The scripts hold no commands of their own: they ask the binary at each Tab,
// and offer files when it has no candidate. Nothing here calls a router.
package completion

import (
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// Candidate is a whole word that may stand at the cursor.
type Candidate struct{ Word, Help string }

// Candidates returns what the last word of a line may become.
func Candidates(root *kong.Node, line string) []Candidate {
	words, partial := strings.Fields(line), ""
	if len(words) > 0 && !strings.HasSuffix(line, " ") {
		words, partial = words[:len(words)-1], words[len(words)-1]
	}
	at := place{command: root}
	for _, word := range words {
		at.pass(word)
	}
	return slices.DeleteFunc(at.candidates(partial), func(c Candidate) bool { return !strings.HasPrefix(c.Word, partial) })
}

// place is how far some words lead.
type place struct {
	command   *kong.Node
	arguments int        // that the command has been given
	open      *kong.Flag // if the next word is its value
}

func (p *place) pass(word string) {
	child := slices.IndexFunc(p.command.Children, func(n *kong.Node) bool { return n.Name == word })
	switch {
	case p.open != nil:
		p.open = nil
	case strings.HasPrefix(word, "--"):
		p.open = p.flagWithValue(word)
	case child >= 0:
		*p = place{command: p.command.Children[child]}
	default:
		p.arguments++
	}
}

func (p *place) flags() []*kong.Flag {
	command := p.command
	if command.DefaultCmd != nil {
		command = command.DefaultCmd
	}
	return slices.Concat(command.AllFlags(true)...)
}

func (p *place) flagWithValue(word string) *kong.Flag {
	for _, flag := range p.flags() {
		if "--"+flag.Name == word && !flag.IsBool() {
			return flag
		}
	}
	return nil
}

func (p *place) candidates(partial string) (all []Candidate) {
	name, _, joined := strings.Cut(partial, "=")
	switch flag := p.flagWithValue(name); {
	case p.open != nil:
		return choices("", p.open.Value)
	case joined && flag != nil:
		return choices(name+"=", flag.Value)
	case strings.HasPrefix(partial, "-"):
		for _, flag := range p.flags() {
			if all = append(all, Candidate{"--" + flag.Name, flag.Help}); flag.Tag.Negatable != "" {
				all = append(all, Candidate{Word: "--no-" + flag.Name})
			}
		}
	case p.arguments < len(p.command.Positional):
		return choices("", p.command.Positional[p.arguments])
	default:
		for _, child := range p.command.Children {
			if !child.Hidden {
				all = append(all, Candidate{child.Name, child.Help})
			}
		}
	}
	return all
}

func choices(prefix string, value *kong.Value) (all []Candidate) {
	for _, choice := range value.EnumSlice() {
		if choice != "" {
			all = append(all, Candidate{Word: prefix + choice})
		}
	}
	return all
}
