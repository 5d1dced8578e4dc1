package shell

import (
	"errors"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"ccp/pkg/policy/program"
)

// PatchedFiles lists the files that a patch in the agents' own format changes.
func PatchedFiles(patch string) []string { return program.PatchedFiles(patch) }

// Words splits a command pattern, and removes its quotes.
func Words(pattern string) ([]string, error) {
	// The hook loads every pattern for every call, and most need no parser.
	if !strings.ContainsAny(pattern, "\"'\\$`|&;<>()#") && strings.TrimSpace(pattern) != "" {
		return strings.Fields(pattern), nil
	}
	errPlain := errors.New("must be one program and its words, with no pipe, redirection or variable")
	var words []string
	for word, err := range syntax.NewParser().WordsSeq(strings.NewReader(pattern)) {
		if err != nil {
			return nil, errPlain
		}
		plain := true
		var text strings.Builder
		syntax.Walk(word, func(node syntax.Node) bool {
			switch node := node.(type) {
			case *syntax.Lit:
				text.WriteString(node.Value)
			case *syntax.SglQuoted:
				text.WriteString(node.Value)
			case nil, *syntax.Word, *syntax.DblQuoted:
			default:
				plain = false
			}
			return true
		})
		if !plain {
			return nil, errPlain
		}
		words = append(words, text.String())
	}
	if len(words) == 0 {
		return nil, errPlain
	}
	return words, nil
}

// Quote makes text one word of a command that is shown to a person.
func Quote(text string) string {
	quoted, _ := syntax.Quote(strings.ReplaceAll(text, "\x00", ""), syntax.LangBash) // only NUL fails
	return quoted
}
