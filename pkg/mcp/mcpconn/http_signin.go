package mcpconn

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/rawjson"
	"ccp/pkg/base/secret"
	"ccp/pkg/mcp/wire"
)

// A refusal is a challenge that came with HTTP 200.
type refusal struct {
	sent      secret.Value
	challenge []string
}

func (*refusal) Error() string { return "the server asks for a sign-in" }

// challengeIn returns the challenge of a result that is an error, or nil.
func challengeIn(result rawjson.Value) (challenge []string) {
	if !bytes.Contains(result, []byte("www_authenticate")) { // This is far cheaper than parsing each result.
		return nil
	}
	found := result.Get("_meta", challengeKey)
	if found == nil || !result.Get("isError").Is('t') {
		return nil
	}
	for _, item := range append(found.Items(), found) { // a list, or one alone
		challenge = append(challenge, item.Text())
	}
	return challenge
}

// deliver sends a client's message, and deals with a refused sign-in.
func (p *httpPipe) deliver(ctx context.Context, m *wire.Message, answer answerFunc) error {
	refused := p.signIn.discoveryRefused.Swap(nil)
	var err error
	switch {
	case m.Method == wire.Initialize:
		p.signIn.handshakeOwed.Store(false)
		p.signIn.late.Store(nil)
	case !p.signIn.handshakeOwed.Load():
	case !m.IsRequest():
		return nil
	default:
		err = p.makeOwedHandshake(ctx)
	}
	switch late := p.signIn.late.Load(); {
	case err != nil:
	case late != nil:
		err = p.postAfterLogin(ctx, late, m, answer)
	case m.Method == wire.Initialize && refused != nil:
		var rejected bool
		err = p.postSignedIn(ctx, m, func(reply *wire.Message) {
			rejected = reply.Error != nil
			if !rejected {
				answer(reply)
			}
		})
		// A server of 2026-07-28 alone rejects the older handshake, which would hide the cause.
		if rejected || failedAt(err, Protocol) {
			return *refused
		}
	default:
		err = p.postSignedIn(ctx, m, answer)
	}
	if !failedAt(err, Auth) {
		return err
	}
	if m.Method == wire.Discover {
		p.signIn.discoveryRefused.Store(new(err))
	}
	if p.target.Auth != nil && m.IsRequest() && !p.fromCCP(m) {
		return p.answerForServer(m, err, answer)
	}
	return err
}

// postSignedIn is post that renews the token after a challenge that came with HTTP
// 200. Unlike a 401, such an answer may come from a tool that has done part of its
// work, so only a request that changes nothing is repeated.
func (p *httpPipe) postSignedIn(ctx context.Context, m *wire.Message, answer answerFunc) error {
	for repeated := false; ; repeated = true {
		err := p.postInSession(ctx, m, answer)
		refused, ok := errors.AsType[*refusal](err)
		if !ok {
			return err
		}
		var advice error
		if repeated {
			advice = p.target.Auth.GiveUp(refused.sent, refused.challenge)
		} else {
			advice = p.target.Auth.Renew(ctx, refused.sent, refused.challenge)
		}
		if advice == nil && !p.onlyReads(ctx, m) {
			advice = fault.Failed.Errorf("the server refused the token in its answer; " +
				"ccp has renewed the token, but does not repeat a call that may write").
				Hint("check that the call had no effect, then make it again")
		}
		if advice != nil {
			return p.target.unauthorized(http.StatusOK, refused.challenge, advice)
		}
	}
}

// onlyReads reports whether m is a listing, or calls a tool that the server says only reads.
func (p *httpPipe) onlyReads(ctx context.Context, m *wire.Message) bool {
	if m.Method != wire.ToolsCall {
		return strings.HasSuffix(m.Method, "/list")
	}
	tools, _ := p.listTools(ctx, m)
	return slices.ContainsFunc(tools, func(tool rawjson.Value) bool {
		return tool.Get("name").Text() == m.Params.Get("name").Text() && tool.Get("annotations", "readOnlyHint").Is('t')
	})
}

// fromCCP reports whether ccp itself asks, which needs the failure as it is.
func (p *httpPipe) fromCCP(m *wire.Message) bool {
	client := m.Meta("clientInfo")
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.hello != nil {
		client = p.hello.Params.Get("clientInfo")
	}
	return strings.HasPrefix(m.ID.Text(), "ccp-") || client.Get("name").Text() == ClientName
}
