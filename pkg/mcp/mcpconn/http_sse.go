package mcpconn

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"ccp/pkg/base/httpx"
	"ccp/pkg/base/rawjson"
	"ccp/pkg/base/secret"
	"ccp/pkg/mcp/wire"
)

// How long a server gets to open its stream, and then to name its endpoint.
const (
	streamWait   = 30 * time.Second
	endpointWait = 5 * time.Second
)

// An sseSession is a session of the HTTP+SSE transport of 2024-11-05. Messages are posted to
// an endpoint, and all of the server's come on one stream, with which the session ends.
// The SDK's client would rewrite the messages, and would post them to any origin.
type sseSession struct {
	id       string // ccp's own, since two sessions may have the same endpoint
	endpoint *url.URL
	life     context.Context // Its cause says why the stream ended.
	end      context.CancelCauseFunc
	waiting  sync.Map // a request's key → chan incoming
}

// An incoming is a server's message, and why ccp refuses it, if it does.
type incoming struct {
	*wire.Message
	err error
}

// A sessionOver says that a message was not sent, because its session had ended.
type sessionOver struct{ session string }

func (*sessionOver) Error() string { return "the server has closed the session's stream" }

func (p *httpPipe) currentSSE() *sseSession {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.sse
}

// suggestsSSE reports whether the specification has a client try HTTP+SSE after this rejection
// of initialize. A server of 2026-07-28 shows itself by its error codes.
func (p *httpPipe) suggestsSSE(status int, body []byte) bool {
	reply, _ := p.parse(body)
	modern := slices.Contains([]string{"-32020", "-32021", "-32022"}, string(reply.Error.Get("code")))
	return (mayEndSession(status) || status == http.StatusMethodNotAllowed) && !modern
}

// errNoStream marks a server that answers GET with something other than an HTTP+SSE session.
var errNoStream = errors.New("the server opens no event stream that names an endpoint")

// greetOverSSE starts a session with the handshake hello, in place of any earlier one.
func (p *httpPipe) greetOverSSE(ctx context.Context, hello *wire.Message, answer answerFunc) error {
	if len(secret.PublisherTokens(slices.Collect(maps.Values(p.target.Headers))...)) > 0 {
		return errNoStream // Such a token may go to no endpoint but its own.
	}
	s := &sseSession{id: rand.Text()}
	s.life, s.end = context.WithCancelCause(context.WithValue(p.life, opensSession{}, true))
	if err := p.openStream(s); err != nil {
		s.end(err)
		return err
	}
	p.mu.Lock()
	earlier := p.sse
	p.sse, p.session = s, s.id
	p.mu.Unlock()
	if earlier != nil {
		earlier.end(errors.New("its session has ended"))
	}
	accepted := false
	err := p.postOverSSE(ctx, s, hello, func(reply *wire.Message) {
		accepted = reply.Result.Is('{')
		answer(reply)
	})
	if !accepted {
		s.end(errors.New("its handshake failed"))
	}
	return err
}

// openStream returns once the server has named s's endpoint. The stream is read until s ends.
func (p *httpPipe) openStream(s *sseSession) error {
	limit := time.AfterFunc(streamWait, func() { s.end(errNoStream) })
	defer limit.Stop()
	req := p.request(s.life, http.MethodGet, nil)
	req.Header.Set("Accept", "text/event-stream")
	req.Header.Del(revisionHeader)
	resp, err := p.do(req, nil)
	if errors.Is(context.Cause(s.life), errNoStream) && err != nil {
		return errNoStream
	} else if err != nil {
		return p.target.unreachable(p.url, err)
	}
	context.AfterFunc(s.life, func() { _ = resp.Body.Close() })
	p.noteResponse(resp)
	// While the transport is in doubt, only a refused sign-in says more than the rejected POST does.
	failure := p.target.checkResponse(p.url.Host, resp)
	if failure != nil && (failedAt(failure, Auth) || p.currentSSE() != nil) {
		return failure
	}
	if resp.StatusCode != http.StatusOK || !isStream(resp) {
		return errNoStream
	}
	limit.Reset(endpointWait)
	named := make(chan string, 1)
	go p.readSSE(s, resp, named)
	text, ok := <-named
	if !ok {
		return errNoStream
	}
	s.endpoint, err = resp.Request.URL.Parse(text)
	if err != nil || s.endpoint.User != nil || httpx.Origin(s.endpoint) != httpx.Origin(p.url) {
		return p.target.fail(&Error{Stage: Protocol}, "%s names an endpoint for its messages that is not on %s, "+
			"so ccp sent nothing there", p.url.Host, httpx.Origin(p.url)).
			Hint("ask the server's operator to make the endpoint a relative URL")
	}
	return nil
}

// readSSE sends the first endpoint to named, and each message to whoever waits for it.
func (p *httpPipe) readSSE(s *sseSession, resp *http.Response, named chan<- string) {
	defer close(named)
	hasEndpoint := false
	events := eventStream{onEndpoint: func(text []byte) {
		if !hasEndpoint {
			hasEndpoint = true
			named <- string(bytes.TrimSpace(text))
		}
	}}
	_, err := events.read(resp.Body, func(data []byte) (done bool) {
		if !hasEndpoint { // This is a stream of streamable HTTP.
			return true
		}
		m, err := p.parse(data)
		if m.Method == "" || m.Result != nil {
			if replies, awaited := s.waiting.LoadAndDelete(wire.Key(m.ID)); awaited {
				replies.(chan incoming) <- incoming{m, err}
				return false
			}
		}
		p.relay(m, err)
		return false
	})
	if !errors.Is(err, wire.ErrTooLarge) {
		err = errors.New("its event stream ended")
	}
	s.end(err)
}

// expect returns where the answer to a request will come, until forget is called.
func (s *sseSession) expect(id rawjson.Value) (replies chan incoming, forget func()) {
	replies = make(chan incoming, 1)
	s.waiting.Store(wire.Key(id), replies)
	return replies, func() { s.waiting.CompareAndDelete(wire.Key(id), replies) }
}

// postOverSSE is post in the session s.
func (p *httpPipe) postOverSSE(ctx context.Context, s *sseSession, m *wire.Message, answer answerFunc) error {
	if s.life.Err() != nil {
		return &sessionOver{s.id}
	}
	var replies chan incoming
	if m.IsRequest() { // The answer may come before the response to the POST does.
		var forget func()
		replies, forget = s.expect(m.ID)
		defer forget()
	}
	req := p.request(ctx, http.MethodPost, m.Raw)
	req.URL = s.endpoint
	resp, err := p.do(req, m.Raw)
	if err != nil {
		return p.target.unreachable(p.url, err)
	}
	data, _ := readBody(resp) // Only a rejection has one that matters.
	_ = resp.Body.Close()
	switch {
	case m.IsRequest() && m.Method != wire.Initialize && mayEndSession(resp.StatusCode):
		return p.rejectedInSession(s.id, resp, data, m, answer)
	case resp.StatusCode/100 != 2:
		return p.rejected(resp, data, m, answer)
	case m.Method == initialized && p.kind == otherClient:
		go p.replaceWhenOver(s)
	}
	if !m.IsRequest() {
		return nil
	}
	return p.takeAnswer(resp, m, answer, func(take func(*wire.Message, error) bool) error {
		select {
		case reply := <-replies:
			take(reply.Message, reply.err)
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-s.life.Done():
		}
		if len(replies) > 0 { // It was the stream's last event.
			reply := <-replies
			take(reply.Message, reply.err)
		}
		return context.Cause(s.life)
	})
}

// replaceWhenOver starts a new session after s, so that an idle client goes on hearing from the server.
func (p *httpPipe) replaceWhenOver(s *sseSession) {
	<-s.life.Done()
	for pause := defaultRetry; !within(p.life.Done(), pause); pause = min(2*pause, maxRetry) {
		s = p.currentSSE()
		if s.life.Err() == nil {
			return
		}
		if err := p.renewSession(s.id); err == nil || failedAt(err, Auth) {
			return
		}
	}
}
