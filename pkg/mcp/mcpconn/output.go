package mcpconn

import (
	"bytes"
	"strings"
	"sync"

	"ccp/pkg/base/secret"
)

// An outputTail keeps the end of what a program prints beside its MCP messages.
type outputTail struct {
	mu   sync.Mutex
	data []byte
	cut  bool // the first line of data has lost its start
}

func (o *outputTail) Write(p []byte) (int, error) {
	const keep = 64 << 10
	o.mu.Lock()
	defer o.mu.Unlock()
	o.data = append(o.data, p...)
	if len(o.data) > 2*keep {
		o.data, o.cut = bytes.Clone(o.data[len(o.data)-keep:]), true
	}
	return len(p), nil
}

// lastWords returns the last lines as one, without secrets or the frames of a stack trace.
func (o *outputTail) lastWords(secrets []secret.Value) string {
	o.mu.Lock()
	defer o.mu.Unlock()
	text := string(o.data)
	if o.cut { // Half a credential would not be recognised.
		_, text, _ = strings.Cut(text, "\n")
	}
	var words []string
	for line := range strings.Lines(secret.Redact(text, secrets...)) {
		if !strings.HasPrefix(line, "    at ") && !strings.HasPrefix(line, "\tat ") {
			words = append(words, strings.Fields(line)...)
		}
	}
	text = strings.Join(words, " ")
	if over := len(text) - maxQuote + len("…"); over > 0 {
		return "…" + strings.ToValidUTF8(text[over:], "")
	}
	return text
}
