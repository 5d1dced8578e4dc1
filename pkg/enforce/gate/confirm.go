package gate

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"ccp/pkg/base/rawjson"
	"ccp/pkg/base/ui"
	"ccp/pkg/enforce"
	"ccp/pkg/mcp/wire"
	"ccp/pkg/policy"
)

const (
	elicit        = "elicitation/create"
	inputRequired = "input_required"
	field         = "confirm"     // of the form
	questionName  = "ccp_confirm" // among a result's input requests
	maxShown      = 4000          // bytes of the arguments, in a question
	permitLife    = 15 * time.Minute
)

// ArgumentsLabel comes between a question and the call's arguments, which may be cut short.
const ArgumentsLabel = "\nArguments: "

// A permit lets one call go on after a pause, once. It lives only in the gate's
// memory, so nothing that a model writes can make one.
type permit struct {
	covers   policy.Action   // the strictest decision that it satisfies
	question enforce.Verdict // that the gate put to the user, if any
	seen     []state
	readBack []policy.StateCall
	expires  time.Time
	// What the call carried for the server before the gate asked its own question.
	responses, requestState rawjson.Value
}

func (c *call) permit(covers policy.Action) *permit {
	return &permit{
		covers: covers, seen: c.seen, readBack: c.readBack, expires: time.Now().Add(permitLife),
		responses: c.forward.Params.Get("inputResponses"), requestState: c.forward.Params.Get("requestState"),
	}
}

// permitKey binds a request state to this call's tool and arguments, in any
// order of keys. Numbers stay as written, since rounding would merge two ids.
func (c *call) permitKey(requestState string) string {
	arguments, _ := rawjson.Canonical(c.subject.Input, rawjson.Sorted) // wire.Parse has checked them.
	sum := sha256.Sum256(rawjson.Array(rawjson.String(requestState), rawjson.String(c.subject.Tool), arguments))
	return string(sum[:])
}

func (c *call) storePermit(requestState string, p *permit) {
	key := c.permitKey(requestState)
	c.s.mu.Lock()
	defer c.s.mu.Unlock()
	maps.DeleteFunc(c.s.permits, func(_ string, old *permit) bool { return time.Now().After(old.expires) })
	c.s.permits[key] = p
}

// takePermit takes the permit of a call that returns with input, if it has one.
func (c *call) takePermit() (p *permit, declined bool, err error) {
	requestState, responses := c.Params.Get("requestState").Text(), c.Params.Get("inputResponses")
	if requestState == "" && responses == nil {
		return nil, false, nil
	}
	key := c.permitKey(requestState)
	c.s.mu.Lock()
	p = c.s.permits[key]
	delete(c.s.permits, key)
	c.s.mu.Unlock()
	if p != nil && time.Now().After(p.expires) {
		p = nil
	}
	switch {
	case !strings.HasPrefix(requestState, c.s.ownPrefix):
		return p, false, nil
	case p == nil:
		return nil, false, errors.New("its confirmation was used already, has expired or is for another call; " +
			"make the call again to ask the user")
	}
	params := c.Params.With("inputResponses", p.responses).With("requestState", p.requestState)
	c.forward = c.With("params", params.Value())
	return p, !isYes(responses.Get(questionName)), nil
}

// expectRetry lets a permitted call return with the input that the server wants,
// without a second confirmation or approval.
func (c *call) expectRetry(question *wire.Message) {
	if covers := c.decision.Action; covers == policy.Confirm || covers == policy.Approve {
		c.storePermit(question.Result.Get("requestState").Text(), c.permit(covers))
	}
}

// client returns something that the client says of itself: in its handshake or, from
// 2026-07-28, with each request.
func (c *call) client(inHandshake, inRequest string) rawjson.Value {
	if c.modern {
		return c.Meta(inRequest)
	}
	c.s.mu.Lock()
	defer c.s.mu.Unlock()
	return c.s.hello.Get(inHandshake)
}

// canAsk reports whether the client can show the user a form.
func (c *call) canAsk() bool {
	modes := c.client("capabilities", "clientCapabilities").Get("elicitation")
	return modes.Is('{') && (modes.Get("form") != nil || modes.Get("url") == nil)
}

// form has a field to fill in, because some agents accept an empty form unseen.
func (c *call) form(question string) rawjson.Value {
	arguments := ui.Clean(string(c.subject.Input))
	if more := len(arguments) - maxShown; more > 0 {
		arguments = fmt.Sprintf("%s… and %d more bytes", strings.ToValidUTF8(arguments[:maxShown], ""), more)
	}
	question += ArgumentsLabel + arguments
	return rawjson.Obj("message", question, "requestedSchema", rawjson.Obj(
		"type", "object",
		"properties", rawjson.Obj(field, rawjson.Obj("type", "boolean", "title", "Allow this call")),
		"required", rawjson.Array(rawjson.String(field))))
}

func isYes(answer rawjson.Value) bool {
	return answer.Get("action").Text() == "accept" && answer.Get("content", field).Is('t')
}

// askForInput puts the question as 2026-07-28 does: in a result, which the client
// answers by making the call again.
func (c *call) askForInput(question string, p *permit) *wire.Message {
	requestState := c.s.ownPrefix + rand.Text()
	c.storePermit(requestState, p)
	return wire.Answer(c.ID, rawjson.Obj("resultType", inputRequired, "requestState", requestState,
		"inputRequests", rawjson.Obj(questionName, rawjson.Obj("method", elicit, "params", c.form(question)))))
}

// ask puts the question as earlier revisions do, in a request, and waits for the answer.
func (c *call) ask(question string) (yes bool, err error) {
	s, id, answer := c.s, rawjson.String(c.s.ownPrefix+rand.Text()), make(chan *wire.Message, 1)
	s.mu.Lock()
	s.questions[wire.Key(id)] = answer
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.questions, wire.Key(id))
	}()
	s.write(wire.Request(id, elicit, c.form(question)))
	select {
	case m := <-answer:
		return isYes(m.Result), nil
	case <-c.ctx.Done():
		s.write(wire.Request(nil, wire.Cancelled, rawjson.Obj("requestId", id)))
	case <-s.clientClosed:
	}
	return false, errors.New("it ended before the user answered")
}

// takeAnswer takes the client's answer to one of the gate's questions.
func (s *session) takeAnswer(m *wire.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case s.questions[wire.Key(m.ID)] <- m:
	default: // The answer is late or repeated.
	}
}
