package mcpconn

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"time"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/rawjson"
	"ccp/pkg/mcp/wire"
)

// The pauses between attempts at a handshake, which double.
const (
	firstPause = 500 * time.Millisecond
	lastPause  = 2 * time.Second
)

// A sessionRejection is an HTTP 400 or 404 for a request in a session. Servers answer
// with either once they have forgotten the session, and for other reasons too.
type sessionRejection struct {
	session string
	sent    *http.Request
	status  int
	said    string
	// passOn treats it as any other rejection.
	passOn func() error
}

func (*sessionRejection) Error() string { return "the server rejects the session" }

func (p *httpPipe) rejectedInSession(
	session string, resp *http.Response, data []byte, m *wire.Message, answer answerFunc,
) error {
	passOn := func() error { return p.rejected(resp, data, m, answer) }
	return &sessionRejection{session, resp.Request, resp.StatusCode, p.errorText(data), passOn}
}

func (p *httpPipe) errorText(body []byte) string {
	reply, _ := p.parse(body)
	return reply.Error.Get("message").Text()
}

// postInSession is post that starts a new session if the server has forgotten the old
// one, since over stdio a client cannot know. It repeats the request only if the server
// turns down a ping in the very same way, which shows that it never got to the request.
func (p *httpPipe) postInSession(ctx context.Context, m *wire.Message, answer answerFunc) error {
	if m.Method == wire.Initialize && !p.fromCCP(m) {
		return p.postHandshake(ctx, m, answer)
	}
	if m.IsRequest() {
		p.awaitRenewal()
	}
	for repeated := false; ; repeated = true {
		err := p.post(ctx, m, answer)
		if over, ok := errors.AsType[*sessionOver](err); ok && m.IsRequest() && !repeated {
			if err := p.renewSession(over.session); err != nil {
				return err
			}
			continue
		}
		rejection, ok := errors.AsType[*sessionRejection](err)
		if !ok {
			return err
		}
		if repeated {
			return rejection.passOn()
		}
		status, said := p.ping(ctx, rejection)
		if !mayEndSession(status) {
			return rejection.passOn()
		}
		if err := p.renewSession(rejection.session); err != nil {
			return err
		}
		if status != rejection.status || said != rejection.said {
			return rejection.passOn()
		}
		if p.kind == ownClient {
			failure := &Error{Stage: Protocol, Status: status}
			return p.target.fail(failure, "%s has ended the session and did not take the request", p.url.Host).
				Hint("try again")
		}
	}
}

// postHandshake waits out a moment's outage. Agents do that for a URL, but drop a
// command whose handshake fails.
func (p *httpPipe) postHandshake(ctx context.Context, hello *wire.Message, answer answerFunc) error {
	for pause := firstPause; ; pause *= 2 {
		err := p.post(ctx, hello, answer)
		outage := err != nil && fault.CodeOf(err) == fault.Unreachable && !failedAt(err, TLS) && !failedAt(err, Auth)
		if !outage || pause > lastPause || within(ctx.Done(), pause) {
			return err
		}
	}
}

func mayEndSession(status int) bool {
	return status == http.StatusBadRequest || status == http.StatusNotFound
}

// ping returns the status of a ping in the rejected session, or 0, and the text of a rejection.
func (p *httpPipe) ping(ctx context.Context, rejection *sessionRejection) (status int, said string) {
	ping := wire.Request(wire.NewID(), "ping", nil)
	req := p.request(ctx, http.MethodPost, ping.Raw)
	if s := p.currentSSE(); s != nil {
		req.URL = rejection.sent.URL
		s.expect(ping.ID) // The client must not get the answer.
	} else {
		req.Header.Set(sessionHeader, rejection.session)
	}
	resp, err := p.do(req, ping.Raw)
	if err != nil {
		return 0, ""
	}
	defer func() { _ = resp.Body.Close() }()
	if !mayEndSession(resp.StatusCode) {
		return resp.StatusCode, ""
	}
	data, _ := readBody(resp)
	return resp.StatusCode, p.errorText(data)
}

// awaitRenewal keeps a request from overtaking a new session's handshake.
func (p *httpPipe) awaitRenewal() {
	p.renewing.Lock()
	defer p.renewing.Unlock()
}

// renewSession replaces a session that has ended, unless another request already has.
func (p *httpPipe) renewSession(ended string) error {
	p.renewing.Lock()
	defer p.renewing.Unlock()
	p.mu.Lock()
	current, hello, settings := p.session, p.hello, slices.Collect(maps.Values(p.settings))
	p.mu.Unlock()
	if current != ended {
		return nil
	}
	// A request that is cancelled must not leave the others with half a handshake.
	ctx, cancel := context.WithTimeout(p.life, handshakeWait)
	defer cancel()
	capabilities, err := p.repeatHandshake(ctx, hello)
	if err != nil {
		return err
	}
	for _, m := range settings {
		_ = p.post(ctx, m.With("id", wire.NewID()), func(*wire.Message) {}) // The resource may be gone.
	}
	// The server may be a new version.
	if capabilities.Get("tools", "listChanged").Is('t') && p.kind == otherClient {
		p.to.Receive(wire.Request(nil, toolsChanged, nil))
	}
	return nil
}

// repeatHandshake sends a client's handshake again, and keeps the answer from it. It
// returns the server's capabilities.
func (p *httpPipe) repeatHandshake(ctx context.Context, hello *wire.Message) (rawjson.Value, error) {
	var reply *wire.Message
	if err := p.post(ctx, hello.With("id", wire.NewID()), func(m *wire.Message) { reply = m }); err != nil {
		return nil, err
	}
	if !reply.Result.Is('{') {
		failure := &Error{Stage: Protocol, Said: reply.Error.Get("message").Text()}
		return nil, p.target.fail(failure, "%s refuses to start a session", p.url.Host)
	}
	return reply.Result.Get("capabilities"), p.post(ctx, wire.Request(nil, initialized, nil), nil)
}

// keepSetting remembers a request whose effect a new session needs too.
func (p *httpPipe) keepSetting(m *wire.Message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch m.Method {
	case "logging/setLevel":
		p.settings[m.Method] = m
	case "resources/subscribe":
		p.settings[m.Params.Get("uri").Text()] = m
	case "resources/unsubscribe":
		delete(p.settings, m.Params.Get("uri").Text())
	}
}

func (p *httpPipe) currentSession() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.session
}
