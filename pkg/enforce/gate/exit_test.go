package gate_test

import (
	"io"
	"testing"
	"time"

	"ccp/pkg/enforce/gate"
	"ccp/pkg/mcp/mcpconn"
)

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestTheGateOutlastsAnAnswerThatIsBeingWritten(t *testing.T) {
	r := newRig(t, "[[rule]]\nserver = 'crm'\ntool = 'wipe'\naction = 'deny'\n")
	g := gate.Gate{
		Name: "crm", Upstream: mcpconn.Target{URL: "http://127.0.0.1:1/mcp"}, Dialer: mcpconn.Dialer{Env: r.env},
		Warn: func(err error) { t.Error(err) },
	}
	in, client := io.Pipe()
	go func() { _, _ = io.WriteString(client, callOf(1, "wipe", "{}")+"\n") }()
	written := make(chan string, 1)
	slow := writerFunc(func(p []byte) (int, error) {
		_ = client.Close()
		time.Sleep(100 * time.Millisecond) // This is the fault; the test does not wait on it.
		written <- string(p)
		return len(p), nil
	})
	check(t, g.Run(t.Context(), in, slow))
	if len(written) == 0 {
		t.Fatal("the gate ended before its answer was written")
	}
	contains(t, <-written, `"id":1`)
}
