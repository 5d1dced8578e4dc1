package mcpconn

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"ccp/pkg/fault"
)

// A Stage is a step of using a server. Each needs the ones before it.
type Stage int

// The stages, in order.
const (
	Network Stage = iota
	TLS
	Protocol
	Auth
	Tool
)

// An Error says at which stage a server failed. Its text holds no credential.
type Error struct {
	Stage     Stage
	Status    int      // of the HTTP response, if that is what failed
	Challenge []string // its WWW-Authenticate headers
	text      string
}

func (e *Error) Error() string { return e.text }

const maxQuote = 400

// fail completes e with its text, and gives it its exit code.
func (t Target) fail(e *Error, format string, args ...any) *fault.Error {
	// Cut only after redacting, or half a token could survive.
	if e.text = t.Redact(fmt.Sprintf(format, args...)); len(e.text) > maxQuote {
		e.text = strings.ToValidUTF8(e.text[:maxQuote], "") + "…"
	}
	if e.Stage <= TLS || e.Status >= 500 {
		return fault.Unreachable.Wrap(e)
	}
	return fault.Failed.Wrap(e)
}

// explain names the cause of an error from the SDK. An error that the server
// answered with belongs to the given stage.
func (c *Conn) explain(err error, stage Stage) error {
	if c.watch != nil {
		if seen := c.watch.last.Load(); seen != nil {
			return seen
		}
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return c.target.fail(&Error{Stage: max(stage, Protocol)}, "the server did not answer in time").
			Hint("try again, then ask the server's operator")
	}
	if answer, ok := errors.AsType[*jsonrpc.Error](err); ok {
		return c.target.fail(&Error{Stage: stage}, "the server answers with error %d: %s", answer.Code, answer.Message)
	}
	return c.target.fail(&Error{Stage: Protocol}, "the server does not speak MCP as expected: %v", err)
}
