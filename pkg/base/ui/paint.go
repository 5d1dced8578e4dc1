package ui

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"
)

// A Colour is an SGR parameter.
type Colour string

// The colours.
const (
	Bold   Colour = "1"
	Dim    Colour = "2"
	Red    Colour = "31"
	Green  Colour = "32"
	Yellow Colour = "33"
)

// Coloured reports whether stdout takes colours and cursor movement.
func (c *Console) Coloured() bool { return !c.Plain && !c.JSON && IsTerminal(c.Out) }

// Paint colours text that is already clean, where stdout takes colours.
func (c *Console) Paint(colour Colour, text string) string {
	if !c.Coloured() {
		return text
	}
	return "\x1b[" + string(colour) + "m" + text + "\x1b[0m"
}

// PrintPainted prints lines that were put together from [Clean] and [Console.Paint].
func (c *Console) PrintPainted(lines ...string) {
	if !c.JSON && len(lines) > 0 {
		c.write(c.Out, strings.Join(lines, "\n")+"\n")
	}
}

// Redraw shows painted lines in place of those that it showed last, on a terminal
// only. With no lines it clears them, which must come before other output.
func (c *Console) Redraw(lines ...string) {
	if !c.Coloured() {
		return
	}
	if _, height, err := term.GetSize(int(c.Out.(*os.File).Fd())); err == nil && height > 1 {
		lines = lines[max(len(lines)-(height-1), 0):] // the cursor cannot go back above the screen
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	var b strings.Builder
	if c.drawn > 0 {
		fmt.Fprintf(&b, "\x1b[%dF\x1b[J", c.drawn)
	}
	for _, line := range lines {
		b.WriteString("\x1b[?7l" + line + "\x1b[?7h\n") // unwrapped, so that a line is a row
	}
	c.drawn = len(lines)
	_, _ = c.Out.Write([]byte(b.String()))
}
