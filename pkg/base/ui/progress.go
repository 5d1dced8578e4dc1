package ui

import (
	"strings"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
)

// Progress shows one line on stderr for work that turns out to be long, if that
// is a terminal. Any goroutine may call set with the bytes done so far. The caller
// prints nothing until stop, which erases the line.
func (c *Console) Progress(label string) (set func(done, total int64), stop func()) {
	if c.JSON || !IsTerminal(c.Err) {
		return func(int64, int64) {}, func() {}
	}
	var done, total atomic.Int64
	quit, ended := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		// Spaces and carriage returns work where escape codes do not.
		width, start := 0, time.Now()
		for wait := 500 * time.Millisecond; ; wait = 200 * time.Millisecond {
			select {
			case <-quit:
				if width > 0 {
					c.write(c.Err, "\r"+strings.Repeat(" ", width)+"\r")
				}
				return
			case <-time.After(wait):
			}
			line := progressLine(label, done.Load(), total.Load(), time.Since(start))
			width = max(width, len(line))
			c.write(c.Err, "\r"+line+strings.Repeat(" ", width-len(line)))
		}
	}()
	return func(d, t int64) { total.Store(t); done.Store(d) }, func() { close(quit); <-ended }
}

func progressLine(label string, done, total int64, elapsed time.Duration) string {
	elapsed = elapsed.Round(time.Second)
	if total <= 0 {
		return Sprintf("%s (%s)", label, elapsed)
	}
	return Sprintf("%s: %d%%, %s of %s (%s)",
		label, done*100/total, humanize.Bytes(uint64(done)), humanize.Bytes(uint64(total)), elapsed)
}
