package mcpconn

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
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

// A signInState is what a pipe remembers while its server wants a sign-in. An agent
// whose handshake fails drops the server until it is restarted, so the pipe answers
// for the server, with no tools, and makes the real handshake after a login.
type signInState struct {
	handshakeOwed atomic.Bool // the server has not had the client's handshake
	watching      atomic.Bool // awaitLogin is running
	handshaking   sync.Mutex
	// discoveryRefused is why the client's discovery failed, until its next message.
	discoveryRefused atomic.Pointer[error]
}

// deliver sends a client's message, and deals with a refused sign-in.
func (p *httpPipe) deliver(ctx context.Context, m *wire.Message, answer answerFunc) error {
	refused := p.signIn.discoveryRefused.Swap(nil)
	var err error
	switch {
	case m.Method == wire.Initialize:
		p.signIn.handshakeOwed.Store(false)
	case !p.signIn.handshakeOwed.Load():
	case !m.IsRequest():
		return nil
	default:
		err = p.makeOwedHandshake(ctx)
	}
	switch {
	case err != nil:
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

// answerForServer answers what a client needs in order to start, and fails all else with why.
func (p *httpPipe) answerForServer(m *wire.Message, why error, answer answerFunc) error {
	var result rawjson.Value
	switch {
	case m.Revision() != "": // A client whose discovery fails goes on to initialize.
		return why
	case m.Method == wire.Initialize:
		p.signIn.handshakeOwed.Store(true)
		p.to.Fail(nil, why)
		result = rawjson.Obj("protocolVersion", m.Params.Get("protocolVersion"),
			"serverInfo", rawjson.Obj("name", "ccp gate", "version", host.Version),
			"capabilities", rawjson.Obj("tools", rawjson.Obj("listChanged", true)))
	case m.Method == wire.ToolsList && p.signIn.handshakeOwed.Load():
		result = rawjson.Obj("tools", rawjson.Array())
	case m.Method == "ping":
		result = rawjson.Obj()
	default:
		return why
	}
	reply := wire.Answer(m.ID, result)
	if m.Method == wire.Initialize {
		// The advice goes only in the bytes for the client. Result is compared with
		// the server's pins, and these words are not the server's.
		advice := fault.Describe(why)
		text := rawjson.String("This server has no tools until the user signs in. Tell the user: " + advice + ".")
		reply.Raw = wire.Answer(m.ID, result.Object().With("instructions", text).Value()).Raw
	}
	answer(reply)
	if p.signIn.handshakeOwed.Load() && p.signIn.watching.CompareAndSwap(false, true) {
		go p.awaitLogin()
	}
	return nil
}

// awaitLogin makes the owed handshake as soon as the user has signed in.
func (p *httpPipe) awaitLogin() {
	defer p.signIn.watching.Store(false)
	for p.signIn.handshakeOwed.Load() && p.target.Auth.Wait(p.life) {
		// A client with no tools sends nothing more, so an outage has to be waited out here.
		for {
			err := p.makeOwedHandshake(p.life)
			if err == nil || p.life.Err() != nil {
				break
			}
			p.to.Fail(nil, err)
			if failedAt(err, Auth) || within(p.life.Done(), maxRetry) {
				break
			}
		}
	}
}

// makeOwedHandshake gives the server the handshake that the pipe answered for it.
func (p *httpPipe) makeOwedHandshake(ctx context.Context) error {
	p.signIn.handshaking.Lock()
	defer p.signIn.handshaking.Unlock()
	if !p.signIn.handshakeOwed.Load() {
		return nil
	}
	p.mu.Lock()
	hello := p.hello
	p.mu.Unlock()
	if _, err := p.repeatHandshake(ctx, hello); err != nil {
		return err
	}
	p.signIn.handshakeOwed.Store(false)
	p.to.Receive(wire.Request(nil, toolsChanged, nil))
	return nil
}
