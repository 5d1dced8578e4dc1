// Package gate is a stdio MCP proxy that puts the policy in front of one server.
// It decides tools/call, filters tools/list, and holds both to their pins. It decides
// requests for resources and prompts too, masks what the server says, and passes all else as it came.
package gate

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/rawjson"
	"ccp/pkg/enforce"
	"ccp/pkg/mcp/mcpconn"
	"ccp/pkg/mcp/wire"
)

const (
	// maxReadPause is how long a call may hold up the reading of later messages.
	maxReadPause = 10 * time.Millisecond
	// lateAnswer is how long a cancelled request still counts as running.
	lateAnswer = 2 * time.Second
	// lastAnswers is how long requests may take once the client has no more.
	lastAnswers = 3 * time.Second
)

// A Gate stands in front of one server.
type Gate struct {
	Name     string // of the server, as the policy knows it
	Upstream mcpconn.Target
	Dialer   mcpconn.Dialer
	Withhold []string    // variables that a command does not inherit
	Stderr   io.Writer   // for the server's own messages
	Warn     func(error) // for failures that belong to no request
}

// A session is one run of a gate.
type session struct {
	Gate
	life         context.Context
	stop         context.CancelCauseFunc
	pipe         mcpconn.Pipe
	out          *wire.Writer
	ownPrefix    string // starts the ids and request states that the gate gives the client
	lock         serverLock
	offered      offered
	listed       listed
	clientClosed chan struct{} // the client has closed its end

	loading sync.Mutex
	loaded  *enforce.Guard

	mu        sync.Mutex
	requests  map[string]*request            // the client's, until it is answered
	waiting   map[string]func(*wire.Message) // for the server's answers
	questions map[string]chan *wire.Message  // for the client's answers
	permits   map[string]*permit
	hello     rawjson.Object // the parameters of the client's handshake
	owed      int            // how many requests have no answer written yet
	idle      chan struct{}  // closes when none is owed, after clientClosed
}

// A request is one of the client's.
type request struct {
	*wire.Message
	key    string
	ctx    context.Context // ends when the client cancels
	cancel context.CancelFunc
}

var errFinished = errors.New("finished")

// Run serves one client until it, the server or ctx ends. It leaves no process
// of the server behind, and may leave a read of in pending.
func (g Gate) Run(ctx context.Context, in io.Reader, out io.Writer) error {
	s := &session{
		Gate: g, out: wire.NewWriter(out), ownPrefix: "ccp-" + rand.Text(), clientClosed: make(chan struct{}),
		requests: map[string]*request{}, waiting: map[string]func(*wire.Message){},
		questions: map[string]chan *wire.Message{}, permits: map[string]*permit{},
	}
	s.life, s.stop = context.WithCancelCause(ctx)
	defer s.stop(errFinished)
	dialer := g.Dialer
	dialer.Env = dialer.Env.Without(g.Withhold...)
	var err error
	s.pipe, err = dialer.Pipe(context.WithoutCancel(ctx), g.Upstream, s, g.Stderr)
	if err != nil {
		return err
	}
	if _, err := s.policy(); err != nil {
		g.Warn(fmt.Errorf("every call is denied: %w", err))
	}
	go s.read(wire.NewReader(in, wire.Parse))
	select {
	case <-s.life.Done():
	case <-s.clientClosed:
		s.awaitAnswers(s.life, lastAnswers)
	}
	s.pipe.Close()
	s.stop(errFinished)
	err = context.Cause(s.life)
	s.failWaiting(err)
	s.awaitAnswers(context.WithoutCancel(ctx), time.Second)
	if errors.Is(err, errFinished) || ctx.Err() != nil {
		return nil
	}
	return err
}

// policy returns the guard, as of the last pull or edit. A guard whose policy does not
// load is returned beside the error, and denies every call.
func (s *session) policy() (*enforce.Guard, error) {
	ctx := context.WithoutCancel(s.life) // The last answers need the policy too.
	s.loading.Lock()
	defer s.loading.Unlock()
	if s.loaded != nil {
		return s.loaded, s.loaded.Refresh(ctx)
	}
	g, err := enforce.Open(s.Dialer.Env, s.Dialer.Transport)
	if err != nil {
		return nil, err
	}
	s.loaded = g
	return g, g.ForServer(ctx, s.Name, s.Upstream.URL)
}

// awaitAnswers waits until every request is answered, or for limit.
func (s *session) awaitAnswers(ctx context.Context, limit time.Duration) {
	idle := make(chan struct{})
	s.mu.Lock()
	s.idle = idle
	if s.owed == 0 {
		s.idle = nil
		close(idle)
	}
	s.mu.Unlock()
	select {
	case <-idle:
	case <-ctx.Done():
	case <-time.After(limit):
	}
}

// failWaiting fails all that still waits for the server.
func (s *session) failWaiting(cause error) {
	if errors.Is(cause, errFinished) {
		cause = errors.New("the connection closed")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.requests {
		// A client that has stopped reading must not keep the gate alive.
		go s.Fail(r.ID, fmt.Errorf("no answer came, so the request may or may not have been carried out: %w", cause))
	}
}

// read takes the client's messages. A call is decided on this goroutine, which
// is fastest and keeps the order; if that takes long, another one reads on.
func (s *session) read(in *wire.Reader) {
	nextReader := time.AfterFunc(time.Hour, func() { s.read(in) })
	nextReader.Stop()
	for {
		m, err := in.Next()
		switch {
		case m == nil:
			close(s.clientClosed)
			return
		case err != nil:
			s.refuse(m, err)
		case m.IsRequest():
			r := s.register(m)
			if r != nil && (m.Method == wire.ToolsCall || isContent(m.Method)) {
				nextReader.Reset(maxReadPause)
				s.call(r)
				inTime := nextReader.Stop()
				if !inTime {
					return // Another goroutine reads now.
				}
			} else if r != nil {
				s.relay(r)
			}
		case m.Method == "" && strings.HasPrefix(m.ID.Text(), s.ownPrefix):
			s.takeAnswer(m)
		case isContent(m.Method):
			s.refuse(m, errors.New("it has no id"))
		case m.Method == wire.Cancelled:
			s.cancel(wire.Key(m.Params.Get("requestId")))
			fallthrough
		default:
			s.pipe.Send(m)
		}
	}
}

// refuse answers a message that is not passed on.
func (s *session) refuse(m *wire.Message, why error) {
	text := "ccp gate refuses this message and did not pass it on: " + why.Error()
	id := m.ID
	s.mu.Lock()
	if m.Method == "" && (m.Result != nil || m.Error != nil) || s.requests[wire.Key(id)] != nil {
		id = nil // The client would take the error for the answer to another request.
	}
	s.mu.Unlock()
	s.write(wire.Failure(id, wire.InvalidRequest, text))
}

// register records a request, or refuses it and returns nil.
func (s *session) register(m *wire.Message) *request {
	r := &request{Message: m, key: wire.Key(m.ID)}
	s.mu.Lock()
	if s.requests[r.key] != nil || s.waiting[r.key] != nil {
		s.mu.Unlock()
		s.refuse(m, fmt.Errorf("the id %.60s belongs to a request that is still running", m.ID))
		return nil
	}
	defer s.mu.Unlock()
	r.ctx, r.cancel = context.WithCancel(s.life)
	s.requests[r.key] = r
	s.owed++
	if m.Method == wire.Initialize {
		s.hello = m.Params
	}
	return r
}

// relay passes on any request but a call.
func (s *session) relay(r *request) {
	if refusal := s.hiddenList(r); refusal != nil {
		s.respond(r, refusal)
		return
	}
	epoch := s.offered.now()
	s.send(r.Message, func(reply *wire.Message) {
		switch {
		case reply == nil:
		case r.Method == wire.ToolsList:
			reply = s.filter(r, reply, epoch)
		case r.Method == wire.Initialize || r.Method == wire.Discover:
			s.noteHandshake(r, reply)
			reply = s.instructions(reply)
		case r.Method == "tasks/result" || r.Method == "tasks/get": // a call's result, fetched later
			reply = s.taskResult(r, reply)
		}
		if reply != nil && reply.Error != nil {
			reply = s.masked(reply)
		} else if reply != nil {
			reply = s.maskedDescriptions(r.Method, reply)
		}
		s.respond(r, reply)
	})
}

// send passes a request to the server. Its answer goes to then, once; nil means
// that it was cancelled and never answered.
func (s *session) send(m *wire.Message, then func(*wire.Message)) {
	s.mu.Lock()
	s.waiting[wire.Key(m.ID)] = then
	s.mu.Unlock()
	s.pipe.Send(m)
}

// passAnswer gives an answer to whoever waits for it, and reports whether anyone does.
func (s *session) passAnswer(key string, reply *wire.Message) bool {
	s.mu.Lock()
	then := s.waiting[key]
	delete(s.waiting, key)
	s.mu.Unlock()
	if then != nil {
		then(reply)
	}
	return then != nil
}

// respond ends a request, with no answer if reply is nil.
func (s *session) respond(r *request, reply *wire.Message) {
	// The id is free before the client can know that it is.
	s.mu.Lock()
	delete(s.requests, r.key)
	s.mu.Unlock()
	if reply != nil {
		s.write(reply)
	}
	r.cancel()
	// The gate may exit only once the answer is written.
	s.mu.Lock()
	defer s.mu.Unlock()
	s.owed--
	if s.owed == 0 && s.idle != nil {
		close(s.idle)
		s.idle = nil
	}
}

func (s *session) cancel(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.requests[key]
	if r == nil {
		return
	}
	r.cancel()
	time.AfterFunc(lateAnswer, func() {
		s.mu.Lock()
		unanswered := s.requests[key] == r
		s.mu.Unlock()
		if unanswered {
			s.passAnswer(key, nil)
		}
	})
}

func (s *session) write(m *wire.Message) {
	if err := s.out.Write(m); err != nil {
		s.stop(errFinished) // The client has gone.
	}
}

// Receive implements [mcpconn.Receiver].
func (s *session) Receive(m *wire.Message) {
	switch m.Method {
	case listChanged:
		s.offered.forget()
	case subscribed:
		s.noteSubscription(m)
	}
	if m.Method != "" || m.ID == nil && m.Result == nil {
		s.write(s.masked(m))
		return
	}
	awaited := s.passAnswer(wire.Key(m.ID), m)
	if !awaited {
		// A lax client could take it for a call's answer, which no rule has checked.
		s.Warn(fmt.Errorf("dropped the server's answer to %.60s, which nothing waits for", m.ID))
	}
}

// Fail implements [mcpconn.Receiver].
func (s *session) Fail(id rawjson.Value, err error) {
	if id == nil {
		s.Warn(err)
		return
	}
	s.passAnswer(wire.Key(id), wire.Failure(id, wire.InternalError, "ccp gate: "+s.Name+": "+fault.Describe(err)))
}

// End implements [mcpconn.Receiver].
func (s *session) End(exit error) {
	if exit == nil {
		s.stop(errFinished)
		return
	}
	s.stop(s.Upstream.ProgramEnded(exit).Hint("read its messages above, then restart the server from the agent"))
}
