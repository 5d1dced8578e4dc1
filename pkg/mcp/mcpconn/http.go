package mcpconn

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/httpx"
	"ccp/pkg/base/rawjson"
	"ccp/pkg/base/secret"
	"ccp/pkg/mcp/wire"
)

const (
	sessionHeader  = "Mcp-Session-Id"
	revisionHeader = "Mcp-Protocol-Version"
	initialized    = "notifications/initialized"
	toolsChanged   = "notifications/tools/list_changed"
	maxRedirects   = 3
)

// How long later messages wait for one that they should not overtake.
const (
	handshakeWait = time.Minute
	noticeWait    = time.Second
)

// A clientKind says whose messages an [httpPipe] carries.
type clientKind int

const (
	// otherClient believes that it speaks stdio. The pipe listens for the server's
	// own messages on its behalf, and looks up the headers that a tool wants.
	otherClient clientKind = iota
	// ownClient is ccp, which wants no request made that it did not ask for.
	ownClient
)

// An httpPipe turns stdio's one ordered stream into streamable HTTP's exchanges, or
// into those of HTTP+SSE if the handshake shows that the server speaks only that.
type httpPipe struct {
	target    Target
	url       *url.URL
	to        Receiver
	kind      clientKind
	client    *http.Client
	closeIdle func()
	life      context.Context
	stop      context.CancelFunc
	params    paramHeaders
	signIn    signInState
	renewing  sync.Mutex // held while a session is replaced
	// credentials are those among the target's headers.
	credentials []secret.Value
	// These two are kept only for ccp's own client.
	responded atomic.Bool  // whether the last request has had a response's headers
	skew      atomic.Int64 // how far this machine's clock is ahead of the server's

	mu       sync.Mutex
	barrier  chan struct{} // closes when the last handshake or notification is through
	open     map[string]*exchange
	session  string
	sse      *sseSession              // the latest, if the server speaks HTTP+SSE
	revision string                   // that the handshake agreed on
	hello    *wire.Message            // the client's initialize
	settings map[string]*wire.Message // its log level and subscriptions
}

// An answerFunc takes the answer to a request.
type answerFunc func(reply *wire.Message)

// An exchange is a request that awaits its answer.
type exchange struct {
	modern bool
	cancel context.CancelFunc
}

// checkURL refuses a URL that would expose a credential.
func (t Target) checkURL() (*url.URL, error) {
	if len(t.Headers) == 0 && len(t.Secrets()) == 0 {
		return httpx.ParseURL("the server's URL", t.URL)
	}
	u, err := httpx.ParseSecureURL("the server's URL", t.URL)
	if err == nil && u.Scheme == "http" && t.ProxyTakesLoopback() != nil && !httpx.IsLoopback(t.Agent.Proxy) {
		return nil, t.ProxyTakesLoopback()
	}
	return u, err
}

// ExposesCredential reports whether ccp refuses t's URL because it is plain http to another machine.
func (t Target) ExposesCredential() bool {
	_, err := t.checkURL()
	return err != nil && fault.CodeOf(err) == fault.Refused
}

func (d Dialer) httpPipe(ctx context.Context, t Target, to Receiver, kind clientKind) (Pipe, error) {
	u, err := t.checkURL()
	if err != nil {
		return nil, err
	}
	for name, value := range t.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value.Reveal()) {
			return nil, fault.Usage.Errorf("the header %q has a name or value that HTTP cannot carry", name)
		}
	}
	p := &httpPipe{target: t, url: u, to: to, kind: kind, open: map[string]*exchange{}, barrier: make(chan struct{})}
	close(p.barrier)
	p.credentials, p.settings = t.headerCredentials(), map[string]*wire.Message{}
	p.life, p.stop = context.WithCancel(ctx)
	p.client, p.closeIdle = d.httpClient(t)
	return p, nil
}

// httpClient makes the client for every request to an MCP server, so it is where a
// server's certificates and proxy are settled.
func (d Dialer) httpClient(t Target) (client *http.Client, closeIdle func()) {
	transport, closeIdle := d.Transport, func() {}
	if transport == nil {
		network := httpx.NewTransport()
		if t.Agent != nil {
			t.Agent.configure(network)
		}
		transport, closeIdle = network, network.CloseIdleConnections
	}
	if t.Auth != nil {
		transport = authorized{t, transport}
	}
	return httpx.New(httpx.Options{Transport: transport, Timeout: -1}), closeIdle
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
		if m.Method != "" { // A response does not wait, since a handshake may be waiting for it.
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
// the messages before it. The caller holds p.mu.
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
	req, _ := http.NewRequestWithContext(ctx, method, p.target.URL, bytes.NewReader(body)) // The URL was checked.
	// With GetBody set, net/http may send the request again.
	req.GetBody = nil
	for name, value := range p.target.Headers {
		req.Header.Set(name, value.Reveal())
	}
	req.Header.Set("Accept", "application/json, text/event-stream")
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.session != "" && p.sse == nil {
		req.Header.Set(sessionHeader, p.session)
	}
	if p.revision != "" {
		req.Header.Set(revisionHeader, p.revision)
	}
	return req
}

// do sends a request, and follows HTTP 307 and 308 within the server's origin, as agents
// do. Many servers redirect /mcp to /mcp/. Those statuses say that nothing was carried out.
func (p *httpPipe) do(req *http.Request, body []byte) (*http.Response, error) {
	for redirects := 0; ; redirects++ {
		resp, err := p.client.Do(req)
		if err != nil {
			return nil, err
		}
		moved := resp.StatusCode == http.StatusTemporaryRedirect || resp.StatusCode == http.StatusPermanentRedirect
		to, err := resp.Location()
		if !moved || err != nil || !p.mayFollow(req.URL, to) || redirects == maxRedirects {
			return resp, nil
		}
		_ = resp.Body.Close()
		req = req.Clone(req.Context())
		req.URL = to
		if body != nil {
			req.Body = io.NopCloser(bytes.NewReader(body))
		}
	}
}

// mayFollow keeps ccp's own requests to their endpoint, since a publisher's token may go nowhere else.
func (p *httpPipe) mayFollow(from, to *url.URL) bool {
	sameEndpoint := strings.TrimSuffix(to.Path, "/") == strings.TrimSuffix(from.Path, "/")
	return httpx.Origin(to) == httpx.Origin(p.url) && (sameEndpoint || p.kind == otherClient)
}

// post sends m once. A request's answer goes to answer, and all else that comes
// with it to the receiver.
func (p *httpPipe) post(ctx context.Context, m *wire.Message, answer answerFunc) error {
	switch s := p.currentSSE(); {
	case s != nil && m.Method == wire.Initialize:
		return p.greetOverSSE(ctx, m, answer)
	case s != nil:
		return p.postOverSSE(ctx, s, m, answer)
	case m.Method == wire.Initialize && p.target.SSEFirst:
		if err := p.greetOverSSE(ctx, m, answer); !errors.Is(err, errNoStream) {
			return err
		}
	}
	req := p.request(ctx, http.MethodPost, m.Raw)
	revision := m.Revision()
	if m.Method == wire.Initialize || revision != "" {
		req.Header.Del(sessionHeader)
		req.Header.Del(revisionHeader)
	}
	if revision != "" {
		req.Header.Set(revisionHeader, revision)
		p.copyToHeaders(ctx, m, req.Header)
	}
	timed := p.kind == ownClient && m.IsRequest()
	if timed {
		p.responded.Store(false)
	}
	resp, err := p.do(req, m.Raw)
	if err != nil {
		return p.target.unreachable(p.url, err)
	}
	defer func() { _ = resp.Body.Close() }()
	if timed {
		p.noteResponse(resp)
	}
	if resp.StatusCode/100 != 2 {
		data, _ := readBody(resp)
		if session := req.Header.Get(sessionHeader); session != "" && m.IsRequest() && mayEndSession(resp.StatusCode) {
			return p.rejectedInSession(session, resp, data, m, answer)
		}
		if m.Method == wire.Initialize && !p.target.SSEFirst && p.suggestsSSE(resp.StatusCode, data) {
			if err := p.greetOverSSE(ctx, m, answer); !errors.Is(err, errNoStream) {
				return err
			}
		}
		return p.rejected(resp, data, m, answer)
	}
	if failure := p.target.checkResponse(p.url.Host, resp); failure != nil {
		return failure
	}
	if !m.IsRequest() {
		if m.Method == initialized && p.kind == otherClient {
			go p.listen(req.Header.Get(sessionHeader))
		}
		return nil
	}
	return p.readAnswer(ctx, resp, m, answer)
}

func (p *httpPipe) noteResponse(resp *http.Response) {
	p.responded.Store(true)
	if sent, err := http.ParseTime(resp.Header.Get("Date")); err == nil {
		p.skew.Store(int64(time.Since(sent)))
	}
}

// readAnswer reads the body of a successful response to the request m.
func (p *httpPipe) readAnswer(ctx context.Context, resp *http.Response, m *wire.Message, answer answerFunc) error {
	return p.takeAnswer(resp, m, answer, func(take func(*wire.Message, error) bool) error {
		takeData := func(data []byte) bool { return take(p.parse(data)) }
		if isStream(resp) {
			return p.readStream(ctx, resp, takeData, m.Revision() == "")
		}
		data, err := readBody(resp)
		if err == nil && len(data) > 0 {
			takeData(data)
		}
		return err
	})
}

// A messageSource passes a server's parsed messages to take, until that is done or there are no more.
type messageSource func(take func(*wire.Message, error) (done bool)) error

// takeAnswer looks for the answer to the request m, which the server has accepted with resp.
func (p *httpPipe) takeAnswer(resp *http.Response, m *wire.Message, answer answerFunc, read messageSource) error {
	answered := false
	var unreadable error
	var refused *refusal
	err := read(func(reply *wire.Message, err error) (done bool) {
		mine := (reply.Method == "" || reply.Result != nil) && wire.Key(reply.ID) == wire.Key(m.ID)
		switch {
		case err != nil:
			if !reply.Raw.Is('{') || reply.Raw.Valid() { // Otherwise it may only be cut short.
				unreadable = err
			}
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
	})
	const hint = "it may have been carried out, so check before repeating it"
	failure := &Error{Stage: Protocol}
	switch {
	case refused != nil:
		return refused
	case answered:
		return nil
	case err != nil:
		failure.Said = err.Error()
	case unreadable != nil:
		return p.target.notMCP(unreadable).Hint(hint)
	}
	return p.target.fail(failure, "%s took the request, but its answer did not arrive", p.url.Host).Hint(hint)
}

// rejected handles an HTTP error. A JSON-RPC error in it goes to the client,
// which chooses its revision by it.
func (p *httpPipe) rejected(resp *http.Response, data []byte, m *wire.Message, answer answerFunc) error {
	if failure := p.target.checkResponse(p.url.Host, resp); failure != nil {
		return failure
	}
	if reply, err := p.parse(data); err == nil && m.IsRequest() && reply.Error.Get("code") != nil {
		answer(reply.With("id", m.ID).With("error", reply.Error.MapText(p.target.Redact)))
		return nil
	}
	failure := &Error{Stage: Protocol, Status: resp.StatusCode}
	return p.target.fail(failure, "%s rejects the request (HTTP %d)", p.url.Host, resp.StatusCode)
}

// learn keeps what later requests need from an answer.
func (p *httpPipe) learn(m, reply *wire.Message, header http.Header) {
	switch {
	case m.Method == wire.Initialize && reply.Result != nil:
		p.mu.Lock()
		defer p.mu.Unlock()
		p.revision = reply.Result.Get("protocolVersion").Text()
		if p.sse == nil {
			p.session = header.Get(sessionHeader)
		}
	case m.Method == wire.ToolsList && m.Revision() != "":
		p.params.learn(reply.Result)
	case reply.Result != nil:
		p.keepSetting(m)
	}
}

func (p *httpPipe) Close() {
	defer p.closeIdle()
	if p.life.Err() != nil {
		return // It was closed already, or its time is up.
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(p.life), exitGrace)
	defer cancel()
	p.mu.Lock()
	last := p.barrier
	p.mu.Unlock()
	within(last, exitGrace/2)
	p.stop()
	req := p.request(ctx, http.MethodDelete, nil)
	if req.Header.Get(sessionHeader) == "" {
		return
	}
	if resp, err := p.do(req, nil); err == nil {
		_ = resp.Body.Close()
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

// parse reads a message that came over HTTP, where it may span lines.
func (p *httpPipe) parse(data []byte) (*wire.Message, error) {
	return wire.ParseReply(p.hideCredentials(rawjson.Value(bytes.TrimPrefix(data, []byte("\ufeff"))).OneLine()))
}
