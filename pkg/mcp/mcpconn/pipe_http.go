package mcpconn

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/httpx"
	"ccp/pkg/base/rawjson"
	"ccp/pkg/mcp/wire"
)

const (
	sessionHeader  = "Mcp-Session-Id"
	revisionHeader = "Mcp-Protocol-Version"
	initialized    = "notifications/initialized"
)

// How long later messages wait for one that they should not overtake.
const (
	handshakeWait = time.Minute
	noticeWait    = time.Second
)

// An httpPipe turns stdio's one ordered stream into streamable HTTP's exchanges.
type httpPipe struct {
	target Target
	to     Receiver
	client *http.Client
	watch  *watcher // for its judgement only
	life   context.Context
	stop   context.CancelFunc
	params paramHeaders
	lobby  lobby

	mu       sync.Mutex
	barrier  chan struct{} // closes when the last handshake or notification is through
	open     map[string]*exchange
	session  string
	revision string        // that the handshake agreed on
	hello    *wire.Message // the client's initialize
}

// An exchange is a request that awaits its answer.
type exchange struct {
	modern bool
	cancel context.CancelFunc
}

func (d Dialer) httpPipe(ctx context.Context, t Target, to Receiver) (Pipe, error) {
	parse := httpx.ParseURL
	if len(t.Headers) > 0 || len(t.Secrets()) > 0 {
		parse = httpx.ParseSecureURL
	}
	if _, err := parse("the server's URL", t.URL); err != nil {
		return nil, err
	}
	for name, value := range t.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value.Reveal()) {
			return nil, fault.Usage.Errorf("the header %q has a name or value that HTTP cannot carry", name)
		}
	}
	p := &httpPipe{target: t, to: to, open: map[string]*exchange{}, barrier: make(chan struct{})}
	close(p.barrier)
	p.life, p.stop = context.WithCancel(ctx)
	p.watch = d.newWatcher(p.life, t)
	p.client = httpx.New(httpx.Options{Transport: p.watch.next, Timeout: -1})
	return p, nil
}

func (p *httpPipe) Send(m *wire.Message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	ctx, cancel := context.WithCancel(p.life)
	key, after := wire.Key(m.ID), func() {}
	mine := &exchange{modern: m.Revision() != "", cancel: cancel}
	switch {
	case m.IsRequest():
		p.open[key] = mine
		after = func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			if p.open[key] == mine {
				delete(p.open, key)
			}
		}
	case m.Method == wire.Cancelled:
		// From 2026-07-28 on, closing the exchange is the cancellation.
		if call := p.open[wire.Key(m.Params.Get("requestId"))]; call != nil && !call.modern {
			after = call.cancel
		} else if call != nil {
			call.cancel()
			cancel()
			return
		}
	}
	turn, through := p.barrier, func() {}
	if m.Method == wire.Initialize {
		p.hello, through = m, p.hold(handshakeWait)
	} else if m.Method != "" && m.ID == nil {
		through = p.hold(noticeWait)
	}
	go func() {
		defer cancel()
		defer after()
		defer through()
		if m.Method != "" { // a handshake may be waiting for the client's answer
			<-turn
		}
		err := p.deliver(ctx, m, func(reply *wire.Message) {
			p.to.Receive(reply)
			through()
		})
		if err != nil && ctx.Err() == nil {
			var id rawjson.Value
			if m.IsRequest() {
				id = m.ID
			}
			p.to.Fail(id, err)
		}
	}()
}

// hold makes later messages wait until through is called, or for limit after
// the messages before it. The caller has p.mu.
func (p *httpPipe) hold(limit time.Duration) (through func()) {
	previous, next, done := p.barrier, make(chan struct{}), make(chan struct{})
	p.barrier = next
	go func() {
		<-previous
		within(done, limit)
		close(next)
	}()
	return sync.OnceFunc(func() { close(done) })
}

// request is the one place where a request gets its credentials and session.
func (p *httpPipe) request(ctx context.Context, method string, body []byte) *http.Request {
	req, _ := http.NewRequestWithContext(ctx, method, p.target.URL, bytes.NewReader(body)) // the URL was checked
	req.GetBody = nil                                                                      // or net/http may send it again
	for name, value := range p.target.Headers {
		req.Header.Set(name, value.Reveal())
	}
	req.Header.Set("Accept", "application/json, text/event-stream")
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.session != "" {
		req.Header.Set(sessionHeader, p.session)
	}
	if p.revision != "" {
		req.Header.Set(revisionHeader, p.revision)
	}
	return req
}

// post sends m once. A request's answer goes to answer, and all else that comes
// with it to the receiver.
func (p *httpPipe) post(ctx context.Context, m *wire.Message, answer func(*wire.Message)) error {
	req := p.request(ctx, http.MethodPost, m.Raw)
	req.Header.Set("Content-Type", "application/json")
	revision := m.Revision()
	if m.Method == wire.Initialize || revision != "" {
		req.Header.Del(sessionHeader)
		req.Header.Del(revisionHeader)
	}
	if revision != "" {
		req.Header.Set(revisionHeader, revision)
		p.mirror(ctx, m, req.Header)
	}
	resp, err := p.client.Do(req)
	if err != nil {
		return p.watch.unreachable(req, err)
	}
	defer func() { _ = resp.Body.Close() }()
	if session := req.Header.Get(sessionHeader); session != "" && resp.StatusCode == http.StatusNotFound {
		p.renew(session)
		return p.target.fail(&Error{Stage: Protocol, Status: resp.StatusCode}, "%s has ended the session and did not take the request", req.URL.Host).
			Hint("try again: a new session is being started")
	}
	if resp.StatusCode/100 != 2 {
		return p.rejected(req, resp, m, answer)
	}
	if failure := p.watch.judge(req, resp); failure != nil {
		return failure
	}
	if !m.IsRequest() {
		if m.Method == initialized {
			go p.listen()
		}
		return nil
	}
	answered := false
	var refused *refusal
	take := func(data []byte) (done bool) {
		reply, err := parseBody(data)
		mine := (reply.Method == "" || reply.Result != nil) && wire.Key(reply.ID) == wire.Key(m.ID)
		switch {
		case err != nil:
			p.target.refuse(p, p.to, reply, err)
		case !mine:
			p.to.Receive(reply)
		case p.target.Auth != nil && challengeIn(reply.Result) != nil:
			refused = &refusal{sentToken(resp.Request), challengeIn(reply.Result)}
		default:
			p.learn(m, reply, resp.Header)
			answer(reply)
		}
		answered = answered || mine
		return answered
	}
	if isStream(resp) {
		err = p.follow(ctx, resp, take, revision == "")
	} else if data, readErr := readBody(resp); len(data) > 0 && readErr == nil {
		take(data)
	} else {
		err = readErr
	}
	if refused != nil {
		return refused
	}
	if answered {
		return nil
	}
	failure := &Error{Stage: Protocol}
	if err != nil {
		failure.Said = err.Error()
	}
	return p.target.fail(failure, "%s took the request, but its answer did not arrive", req.URL.Host).
		Hint("it may have been carried out, so check before repeating it")
}

// rejected handles an HTTP error. A JSON-RPC error in it goes to the client,
// which chooses its revision by it.
func (p *httpPipe) rejected(req *http.Request, resp *http.Response, m *wire.Message, answer func(*wire.Message)) error {
	if failure := p.watch.judge(req, resp); failure != nil {
		return failure
	}
	data, _ := readBody(resp)
	if reply, err := parseBody(data); err == nil && m.IsRequest() && reply.Error.Get("code") != nil {
		answer(reply.With("id", m.ID).With("error", reply.Error.MapText(p.target.Redact)))
		return nil
	}
	return p.target.fail(&Error{Stage: Protocol, Status: resp.StatusCode}, "%s rejects the request (HTTP %d)", req.URL.Host, resp.StatusCode)
}

// learn keeps what later requests need from an answer.
func (p *httpPipe) learn(m, reply *wire.Message, header http.Header) {
	switch {
	case m.Method == wire.Initialize && reply.Result != nil:
		p.mu.Lock()
		defer p.mu.Unlock()
		p.session, p.revision = header.Get(sessionHeader), reply.Result.Get("protocolVersion").Text()
	case m.Method == wire.ToolsList && m.Revision() != "":
		p.params.learn(reply.Result)
	}
}

// renew repeats the client's handshake, since over stdio a client cannot know
// that its session has ended.
func (p *httpPipe) renew(ended string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.session != ended {
		return
	}
	hello, previous := p.hello, p.barrier
	through := p.hold(handshakeWait)
	go func() {
		defer through()
		<-previous
		p.mu.Lock()
		renewed := p.session != ended
		p.mu.Unlock()
		if renewed {
			return
		}
		if err := p.greet(p.life, hello); err != nil && p.life.Err() == nil {
			p.to.Fail(nil, err)
		}
	}()
}

func (p *httpPipe) Close() {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(p.life), exitGrace)
	defer cancel()
	p.mu.Lock()
	last := p.barrier
	p.mu.Unlock()
	within(last, exitGrace/2)
	p.stop()
	if req := p.request(ctx, http.MethodDelete, nil); req.Header.Get(sessionHeader) != "" {
		if resp, err := p.client.Do(req); err == nil {
			_ = resp.Body.Close()
		}
	}
}

func isStream(resp *http.Response) bool {
	return strings.HasPrefix(strings.ToLower(resp.Header.Get("Content-Type")), "text/event-stream")
}

func readBody(resp *http.Response) ([]byte, error) {
	if resp.ContentLength > wire.MaxMessage {
		return nil, wire.ErrTooLarge
	}
	body := bytes.NewBuffer(make([]byte, 0, max(resp.ContentLength, 0)+bytes.MinRead))
	_, err := body.ReadFrom(http.MaxBytesReader(nil, resp.Body, wire.MaxMessage))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		err = wire.ErrTooLarge
	} else if errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the connection broke")
	}
	return body.Bytes(), err
}

// parseBody reads a message that came over HTTP, where it may span lines.
func parseBody(data []byte) (*wire.Message, error) {
	return wire.ParseReply(rawjson.Value(bytes.TrimPrefix(data, []byte("\ufeff"))).OneLine())
}
