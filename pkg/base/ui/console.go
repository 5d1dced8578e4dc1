// Package ui is how ccp and ccpd talk to people and scripts: output, prompts,
// JSON and exit codes.
package ui

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/term"

	"ccp/pkg/base/secret"
)

// A Console is a command's streams and output settings.
//
// Its print methods take the format as trusted and every argument as outside
// text: secrets in it are masked, and control characters, line breaks included,
// are escaped. What must go out as it is, such as a new invite, is written to
// Out directly.
type Console struct {
	In       io.Reader
	Out, Err io.Writer
	JSON     bool // --json: stdout carries one object and nothing else
	Yes      bool // --yes
	Plain    bool // no colours, even on a terminal

	mu       sync.Mutex
	result   any
	revealed bool
	warnings []string
	masked   []secret.Value
	drawn    int // lines that Redraw last showed
}

// Stdio returns a console on the process's streams.
func Stdio() *Console { return &Console{In: os.Stdin, Out: os.Stdout, Err: os.Stderr} }

// Printf writes a result for people to stdout, unless JSON was asked for.
func (c *Console) Printf(format string, args ...any) {
	if !c.JSON {
		c.write(c.Out, Sprintf(format, args...))
	}
}

// PrintLines is Printf for outside text whose line breaks are to be kept.
func (c *Console) PrintLines(text string) {
	for line := range strings.Lines(text) {
		c.Printf("%s\n", strings.TrimRight(line, "\r\n"))
	}
}

// Notef writes one line of progress or advice to stderr.
func (c *Console) Notef(format string, args ...any) {
	c.write(c.Err, Sprintf(format, args...)+"\n")
}

// Warnf writes one warning to stderr, and adds it to the JSON object.
func (c *Console) Warnf(format string, args ...any) {
	text := Sprintf(format, args...)
	c.write(c.Err, "warning: "+text+"\n")
	c.mu.Lock()
	defer c.mu.Unlock()
	c.warnings = append(c.warnings, text)
}

func (c *Console) write(w io.Writer, text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.masked) > 0 {
		text = secret.RedactOwn(text, c.masked...)
	}
	_, _ = io.WriteString(w, text)
}

// Mask keeps these secrets, which have no known shape, out of all later output.
func (c *Console) Mask(values ...secret.Value) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.masked = append(c.masked, values...)
}

// Result sets the struct that --json prints when the command ends, also if it
// then fails. Anything in it that is shaped like a secret is masked.
func (c *Console) Result(v any) { c.result, c.revealed = v, false }

// SecretResult is [Console.Result] for a command whose job is to hand out a secret.
func (c *Console) SecretResult(v any) { c.result, c.revealed = v, true }

// Interactive reports whether a person can be asked a question.
func (c *Console) Interactive() bool { return IsTerminal(c.In) }

// IsTerminal reports whether a stream is a terminal.
func IsTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// Sprintf formats as the print methods of [Console] do.
func Sprintf(format string, args ...any) string {
	safe := make([]any, len(args))
	for i, arg := range args {
		safe[i] = outside{arg}
	}
	return fmt.Sprintf(format, safe...)
}

type outside struct{ v any }

func (o outside) Format(f fmt.State, verb rune) {
	_, _ = io.WriteString(f, Clean(fmt.Sprintf(fmt.FormatString(f, verb), o.v)))
}

// Clean makes outside text safe for one line of a terminal.
func Clean(text string) string {
	var b strings.Builder
	for _, r := range secret.RedactOwn(text) {
		if unicode.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return b.String()
}

// Count gives "1 file" or "2 files".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// Some joins the first few names, and counts the rest.
func Some(names []string, few int) string {
	if len(names) <= few {
		return strings.Join(names, ", ")
	}
	return strings.Join(names[:few], ", ") + " and " + strconv.Itoa(len(names)-few) + " more"
}
