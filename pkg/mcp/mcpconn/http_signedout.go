package mcpconn

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/base/rawjson"
	"ccp/pkg/mcp/wire"
)

// A signInState is what a pipe remembers while its server wants a sign-in. An agent
// whose handshake fails drops the server until it is restarted, so the pipe answers
// for the server, with empty lists, and makes the real handshake after a login.
type signInState struct {
	handshakeOwed atomic.Bool // the server has not had the client's handshake
	watching      atomic.Bool // awaitLogin is running
	handshaking   sync.Mutex
	late          atomic.Pointer[lateHandshake]
	// discoveryRefused is why the client's discovery failed, until its next message.
	discoveryRefused atomic.Pointer[error]
}

// A lateHandshake is what a server said of itself after the pipe had answered for it.
type lateHandshake struct {
	capabilities rawjson.Value
	// meta is set if the server speaks only 2026-07-28, which wants it in each request.
	meta rawjson.Value
}

// emptyList returns the capability that a listing belongs to and its empty result, or "" for another method.
func emptyList(method string) (capability string, result rawjson.Value) {
	switch method {
	case wire.ToolsList, "prompts/list", "resources/list":
		capability = strings.TrimSuffix(method, "/list")
		return capability, rawjson.Obj(capability, rawjson.Array())
	case "resources/templates/list":
		return "resources", rawjson.Obj("resourceTemplates", rawjson.Array())
	}
	return "", nil
}

// answerForServer answers what a client needs in order to start, and fails all else with why.
func (p *httpPipe) answerForServer(m *wire.Message, why error, answer answerFunc) error {
	capability, result := emptyList(m.Method)
	switch {
	case m.Revision() != "": // A client whose discovery fails goes on to initialize.
		return why
	case m.Method == wire.Initialize:
		p.signIn.handshakeOwed.Store(true)
		p.to.Fail(nil, why)
		// A capability cannot be added later, so this declares all that the server may have.
		changes := rawjson.Obj("listChanged", true)
		result = rawjson.Obj("protocolVersion", m.Params.Get("protocolVersion"),
			"serverInfo", rawjson.Obj("name", "ccp gate", "version", host.Version),
			"capabilities", rawjson.Obj("tools", changes, "prompts", changes, "resources", changes))
	case capability != "" && p.signIn.handshakeOwed.Load():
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
	late := &lateHandshake{}
	var err error
	late.capabilities, err = p.repeatHandshake(ctx, hello)
	if failedAt(err, Protocol) {
		if found := p.discoverFor(ctx, hello); found != nil {
			late, err = found, nil
		}
	}
	if err != nil {
		return err
	}
	p.signIn.late.Store(late)
	p.signIn.handshakeOwed.Store(false)
	p.to.Receive(wire.Request(nil, toolsChanged, nil))
	for _, capability := range []string{"prompts", "resources"} {
		if late.capabilities.Get(capability) != nil {
			p.to.Receive(wire.Request(nil, "notifications/"+capability+"/list_changed", nil))
		}
	}
	return nil
}

// discoverFor greets the server in 2026-07-28, and returns nil if it does not speak that. It offers none
// of the client's capabilities, since that revision puts a server's questions in another way.
func (p *httpPipe) discoverFor(ctx context.Context, hello *wire.Message) (found *lateHandshake) {
	meta := wire.OwnMeta(discoverRevision, hello.Params.Get("clientInfo"), rawjson.Obj())
	_ = p.post(ctx, wire.Request(wire.NewID(), wire.Discover, rawjson.Obj("_meta", meta)), func(reply *wire.Message) {
		if reply.Result.Is('{') {
			found = &lateHandshake{reply.Result.Get("capabilities"), meta}
		}
	})
	return found
}

// postAfterLogin keeps to the handshake that the pipe answered, where the server's own differs from it.
func (p *httpPipe) postAfterLogin(ctx context.Context, late *lateHandshake, m *wire.Message, answer answerFunc) error {
	capability, empty := emptyList(m.Method)
	switch {
	case m.IsRequest() && capability != "" && capability != "tools" && late.capabilities.Get(capability) == nil:
		answer(wire.Answer(m.ID, empty))
		return nil
	case late.meta == nil:
		return p.postSignedIn(ctx, m, answer)
	case !m.IsRequest(): // 2026-07-28 takes none of these, and closing the exchange cancels a request.
		return nil
	case m.Method == "ping":
		answer(wire.Answer(m.ID, rawjson.Obj()))
		return nil
	}
	meta := m.Params.Get("_meta").Object()
	for _, member := range late.meta.Object() {
		meta = meta.With(member.Name, member.Value)
	}
	modern := m.With("params", m.Params.With("_meta", meta.Value()).Value())
	return p.postSignedIn(ctx, modern, func(reply *wire.Message) {
		if reply.Result.Get("resultType").Text() == "input_required" {
			reply = wire.Failure(m.ID, wire.InternalError,
				"ccp gate: the server asks for more input, which needs a new connection; reconnect it in the agent")
		}
		answer(reply)
	})
}
