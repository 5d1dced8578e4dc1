package mcpconn

import (
	"bytes"
	"context"
	"errors"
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
	if !bytes.Contains(result, []byte("www_authenticate")) { // far cheaper than parsing each result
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

// A lobby is where a client waits while its server lets nobody in without a
// sign-in. An agent whose handshake fails drops the server until it is restarted,
// so the pipe answers for the server, with no tools, and joins it after a login.
type lobby struct {
	occupied atomic.Bool // the server has not had the client's handshake
	watching atomic.Bool
	entering sync.Mutex
	barred   atomic.Pointer[error] // why the client's discovery failed, until its next message
}

// deliver is post for a client's message.
func (p *httpPipe) deliver(ctx context.Context, m *wire.Message, answer func(*wire.Message)) error {
	if p.target.Auth == nil {
		return p.post(ctx, m, answer)
	}
	var err error
	if barred := p.lobby.barred.Swap(nil); barred != nil && m.Method == wire.Initialize {
		// A server of 2026-07-28 alone rejects the fallback, which would hide the cause.
		pass := answer
		answer = func(reply *wire.Message) {
			if reply.Error == nil {
				pass(reply)
			} else {
				p.to.Fail(m.ID, *barred)
			}
		}
	}
	switch {
	case m.Method == wire.Initialize:
		p.lobby.occupied.Store(false)
	case !p.lobby.occupied.Load():
	case !m.IsRequest():
		return nil
	default:
		err = p.enter(ctx)
	}
	if err == nil {
		err = p.postSignedIn(ctx, m, answer)
	}
	if m.Method == wire.Discover && failedAt(err, Auth) {
		p.lobby.barred.Store(new(err))
	}
	if failedAt(err, Auth) && m.IsRequest() && !p.fromCCP(m) {
		return p.standIn(m, err, answer)
	}
	return err
}

func (p *httpPipe) postSignedIn(ctx context.Context, m *wire.Message, answer func(*wire.Message)) error {
	for repeated := false; ; repeated = true {
		err := p.post(ctx, m, answer)
		refused, ok := errors.AsType[*refusal](err)
		if !ok {
			return err
		}
		if err := p.target.afterRefusal(ctx, refused.sent, refused.challenge, repeated, func() bool { return p.harmless(ctx, m) }); err != nil {
			return err
		}
	}
}

// harmless reports whether m is a listing, or calls a tool that the server says only reads.
func (p *httpPipe) harmless(ctx context.Context, m *wire.Message) bool {
	if m.Method != wire.ToolsCall {
		return strings.HasSuffix(m.Method, "/list")
	}
	tools, _ := p.target.AllTools(m.OwnMeta(), func(params rawjson.Value) (page rawjson.Value, err error) {
		err = p.post(ctx, wire.Request(wire.NewID(), wire.ToolsList, params), func(reply *wire.Message) { page = reply.Result })
		return page, err
	})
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
	return strings.HasPrefix(m.ID.Text(), "ccp-") || client.Get("name").Text() == "ccp"
}

// standIn answers what a client needs in order to start, and fails all else with why.
func (p *httpPipe) standIn(m *wire.Message, why error, answer func(*wire.Message)) error {
	var result rawjson.Value
	switch {
	case m.Revision() != "": // a client whose discovery fails goes on to initialize
		return why
	case m.Method == wire.Initialize:
		p.lobby.occupied.Store(true)
		p.to.Fail(nil, why)
		result = rawjson.Obj("protocolVersion", m.Params.Get("protocolVersion"), "serverInfo", rawjson.Obj("name", "ccp gate", "version", host.Version),
			"capabilities", rawjson.Obj("tools", rawjson.Obj("listChanged", true)))
	case m.Method == wire.ToolsList && p.lobby.occupied.Load():
		result = rawjson.Obj("tools", rawjson.Array())
	case m.Method == "ping":
		result = rawjson.Obj()
	default:
		return why
	}
	reply := wire.Answer(m.ID, result)
	if m.Method == wire.Initialize {
		// Only in the bytes for the client: Result is what gets compared with the
		// server's pins, and these words are not the server's.
		advice := strings.Join(append([]string{why.Error()}, fault.Hints(why)...), "; ")
		text := rawjson.String("This server has no tools until the user signs in. Tell the user: " + advice + ".")
		reply.Raw = wire.Answer(m.ID, result.Object().With("instructions", text).Value()).Raw
	}
	answer(reply)
	if p.lobby.occupied.Load() && p.lobby.watching.CompareAndSwap(false, true) {
		go p.awaitLogin()
	}
	return nil
}

func (p *httpPipe) awaitLogin() {
	defer p.lobby.watching.Store(false)
	for p.lobby.occupied.Load() && p.target.Auth.Wait(p.life) {
		// A client with no tools sends nothing more, so an outage has to be waited out here.
		for err := p.enter(p.life); err != nil && p.life.Err() == nil; err = p.enter(p.life) {
			if p.to.Fail(nil, err); failedAt(err, Auth) || within(p.life.Done(), maxRetry) {
				break
			}
		}
	}
}

// enter gives the server the handshake that the lobby answered.
func (p *httpPipe) enter(ctx context.Context) error {
	p.lobby.entering.Lock()
	defer p.lobby.entering.Unlock()
	if !p.lobby.occupied.Load() {
		return nil
	}
	p.mu.Lock()
	hello := p.hello
	p.mu.Unlock()
	if err := p.greet(ctx, hello); err != nil {
		return err
	}
	p.lobby.occupied.Store(false)
	p.to.Receive(wire.Request(nil, "notifications/tools/list_changed", nil))
	return nil
}

// greet repeats a client's handshake.
func (p *httpPipe) greet(ctx context.Context, hello *wire.Message) error {
	if err := p.post(ctx, hello.With("id", wire.NewID()), func(*wire.Message) {}); err != nil {
		return err
	}
	return p.post(ctx, wire.Request(nil, initialized, nil), nil)
}
