package mcpconn

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"ccp/pkg/base/fault"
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
	Cause     string   // in ccp's words
	Said      string   // in the server's
}

func (e *Error) Error() string { return strings.TrimSuffix(e.Cause+": "+e.Said, ": ") }

func failedAt(err error, stage Stage) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Stage == stage
}

const maxQuote = 400

// fail completes e with its cause, and gives it its exit code.
func (t Target) fail(e *Error, format string, args ...any) *fault.Error {
	e.Cause = fmt.Sprintf(format, args...)
	// Cut only after redacting, or half a token could survive.
	if e.Said = t.Redact(e.Said); len(e.Said) > maxQuote {
		e.Said = strings.ToValidUTF8(e.Said[:maxQuote], "") + "…"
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
		return c.target.fail(&Error{Stage: stage, Said: answer.Message}, "the server answers with error %d", answer.Code)
	}
	return c.target.fail(&Error{Stage: Protocol, Said: err.Error()}, "the server does not speak MCP as expected")
}
