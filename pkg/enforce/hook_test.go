package enforce

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"ccp/clients"
	"ccp/clients/hermes"
	"ccp/pkg/testkit/testenv"
)

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestEveryFailureIsADenial(t *testing.T) {
	for want, event := range map[string]io.Reader{
		"larger than the limit": readerFunc(func(p []byte) (int, error) { return len(p), nil }),
		"ccp crashed":           readerFunc(func([]byte) (int, error) { panic("oops") }),
		"unexpected EOF":        iotest.ErrReader(io.ErrUnexpectedEOF),
		"names no tool":         strings.NewReader("{}"),
	} {
		got := Hook{Client: hermes.Client{}, Env: testenv.Scratch(t)}.Answer(t.Context(), event)
		if got.Exit != 2 || !strings.Contains(got.Stderr, want) {
			t.Errorf("got %+v, want a denial with %q", got, want)
		}
	}
}

func TestAnEventThatNeverEndsIsDeniedBeforeTheAgentGivesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		event, agent := io.Pipe()
		defer func() { _ = agent.Close() }()
		start := time.Now()
		got := Hook{Client: hermes.Client{}, Env: testenv.Scratch(t)}.Answer(t.Context(), event)
		if !strings.Contains(got.Stderr, "no decision") || time.Since(start) >= clients.HookTimeout {
			t.Errorf("got %+v after %v", got, time.Since(start))
		}
	})
}
