package gate

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"ccp/pkg/base/rawjson"
	"ccp/pkg/base/safefile"
	"ccp/pkg/home"
	"ccp/pkg/mcp/wire"
	"ccp/pkg/policy"
	"ccp/pkg/policy/mask"
)

// stateWait bounds the wait for other calls to end, and each read of the state.
const stateWait = 30 * time.Second

// A state is what a rule's read-only call showed.
type state struct {
	call  policy.StateCall
	value json.RawMessage
}

// ReadState reads the state that a decision rests on. From then until the call has
// been answered or refused, no other call reaches the server.
func (c *call) ReadState(ctx context.Context, read policy.StateCall) (json.RawMessage, error) {
	if c.Params.Get("task").Is('{') {
		return nil, errors.New("a call that is bound to state cannot run as a task; make it as a plain call")
	}
	if err := c.takeServer(ctx); err != nil {
		return nil, err
	}
	value, err := c.callReadOnly(ctx, read)
	if err == nil && read.Select != nil {
		value, err = selected(value, read)
	}
	if err != nil {
		return nil, err
	}
	// The state is stored and shown to approvers, but a change under the mask counts.
	if masked := mask.Result(value, 0, c.layers.Results(c.s.Name).Mask); !bytes.Equal(masked, value) {
		digest := fmt.Sprintf("%x", sha256.Sum256(value))
		value = json.RawMessage(rawjson.Obj("masked", rawjson.Value(masked), "sha256", digest))
	}
	c.seen = append(c.seen, state{read, value})
	return value, nil
}

// selected returns the parts of a state that the rule says count.
func selected(value json.RawMessage, read policy.StateCall) (json.RawMessage, error) {
	text := string(value)
	if v := rawjson.Value(value); v.Is('"') {
		text = v.Text()
	}
	var parts []rawjson.Value
	for _, part := range read.Select.FindAllString(text, -1) {
		parts = append(parts, rawjson.String(part))
	}
	if parts == nil { // Otherwise every state would look the same.
		return nil, fmt.Errorf("the rule's select matches nothing in the result of %s", read.Tool)
	}
	return json.RawMessage(rawjson.Array(parts...)), nil
}

// resume checks that the state is still what it was when p was given.
func (c *call) resume(p *permit) error {
	c.seen, c.readBack = nil, p.readBack
	for _, before := range p.seen {
		now, err := c.ReadState(c.ctx, before.call)
		if err != nil {
			return err
		}
		if !bytes.Equal(now, before.value) {
			return errors.New("its target changed while it waited for the user; " +
				"read the target again before you decide")
		}
	}
	return nil
}

// takeServer keeps this gate's other calls away from the server, and the
// state-bound calls of this user's other gates.
func (c *call) takeServer(ctx context.Context) error {
	if c.release != nil {
		return nil
	}
	ccpHome, err := c.s.Dialer.Env.CCPHome()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, stateWait)
	defer cancel()
	if err := c.s.lock.takeAlone(ctx); err != nil {
		return errors.New("other calls to this server are still running and could change the target; " +
			"try again when they are done")
	}
	unlock, err := safefile.Lock(ctx, home.GateLocks.In(ccpHome, strings.ToLower(policy.Fold(c.s.Name))+".lock"))
	if err != nil {
		c.s.lock.release()
		return err
	}
	c.release = func() {
		unlock()
		c.s.lock.release()
	}
	return nil
}

// releaseServer ends what takeServer began, if anything.
func (c *call) releaseServer() {
	if c.release != nil {
		c.release()
		c.release = nil
	}
}

// ownRequest makes a request that the client never sees. Nil means no answer in time.
func (s *session) ownRequest(ctx context.Context, method string, params rawjson.Value) *wire.Message {
	ctx, cancel := context.WithTimeout(ctx, stateWait)
	defer cancel()
	id, answer := wire.NewID(), make(chan *wire.Message, 1)
	s.send(wire.Request(id, method, params), func(reply *wire.Message) { answer <- reply })
	select {
	case reply := <-answer:
		return reply
	case <-ctx.Done():
		s.passAnswer(wire.Key(id), nil)
		s.pipe.Send(wire.Request(nil, wire.Cancelled, rawjson.Obj("requestId", id)))
		return nil
	}
}

// callReadOnly makes a read-only call that the client never sees. It returns the
// structured content, or else the text, as JSON.
func (c *call) callReadOnly(ctx context.Context, read policy.StateCall) (json.RawMessage, error) {
	arguments := rawjson.Value(cmp.Or(string(read.Args), "{}")).OneLine()
	params := rawjson.Obj("name", read.Tool, "arguments", arguments, "_meta", c.OwnMeta())
	reply := c.s.ownRequest(ctx, wire.ToolsCall, params)
	if reply == nil {
		return nil, fmt.Errorf("%s did not answer in time", read.Tool)
	}
	result := reply.Result.Object()
	content, structured := result.Get("content"), result.Get("structuredContent")
	blocks := content.Items()
	if result.Get("isError").Is('t') || content == nil && structured == nil {
		said := reply.Error.Get("message").Text()
		for _, block := range blocks {
			said += block.Get("text").Text()
		}
		return nil, fmt.Errorf("%s failed: %.400s", read.Tool, mask.Text(said, c.layers.Results(c.s.Name).Mask))
	}
	switch {
	case structured != nil && !structured.Is('n'):
		return json.RawMessage(structured), nil
	case len(blocks) != 1 || blocks[0].Get("text") == nil:
		return json.RawMessage(content), nil
	}
	text := blocks[0].Get("text")
	if inner := rawjson.Value(text.Text()); inner.Valid() {
		return json.RawMessage(inner.OneLine()), nil
	}
	return json.RawMessage(text), nil
}

// appendState adds to a result what the rule's read-only calls show after it.
func (c *call) appendState(reply *wire.Message) *wire.Message {
	if len(c.readBack) == 0 || !reply.Result.Is('{') {
		return reply
	}
	result := reply.Result.Object()
	blocks := slices.Clip(result.Get("content").Items())
	for _, read := range c.readBack {
		value, err := c.callReadOnly(c.s.life, read)
		text := fmt.Sprintf("ccp read the state back with %s after the call: %s", read.Tool, value)
		if err != nil {
			text = "The call was sent, but ccp could not read the state back: " + err.Error()
		}
		blocks = append(blocks, wire.TextContent(text))
	}
	return reply.With("result", result.With("content", rawjson.Array(blocks...)).Value())
}
