package mcpconn

import (
	"context"
	"errors"
	"io"

	"ccp/pkg/base/host"
	"ccp/pkg/base/rawjson"
	"ccp/pkg/mcp/wire"
)

// An Offer is all that a server puts before a model, in the server's own bytes.
type Offer struct {
	Instructions string
	Tools        []rawjson.Value
}

// Offer connects to t and reads its offer. A [Conn] would drop what the SDK has
// no field for.
func (d Dialer) Offer(ctx context.Context, t Target) (o Offer, err error) {
	v := &visitor{target: t, heard: make(chan heard), left: make(chan struct{})}
	if v.pipe, err = d.Pipe(ctx, t, v, io.Discard); err != nil {
		return o, err
	}
	defer v.pipe.Close()
	defer close(v.left)
	// Some servers list a tool only to clients that could answer its questions.
	abilities := rawjson.Obj("elicitation", rawjson.Obj(), "roots", rawjson.Obj(), "sampling", rawjson.Obj())
	client := rawjson.Obj("name", "ccp", "version", host.Version)
	var meta rawjson.Value
	hello, err := v.ask(ctx, wire.Initialize, rawjson.Obj("protocolVersion", "2025-11-25", "capabilities", abilities, "clientInfo", client))
	if e, ok := errors.AsType[*Error](err); ok && e.Stage == Protocol && ctx.Err() == nil { // it may know only 2026-07-28
		meta = wire.OwnMeta("2026-07-28", client, abilities)
		if found, again := v.ask(ctx, wire.Discover, rawjson.Obj("_meta", meta)); again == nil {
			hello, err = found, nil
		} else if failedAt(again, Auth) {
			err = again
		}
	} else if err == nil {
		v.pipe.Send(wire.Request(nil, initialized, nil))
	}
	if err != nil {
		return o, err
	}
	o.Instructions = hello.Get("instructions").Text()
	o.Tools, err = t.AllTools(meta, func(params rawjson.Value) (rawjson.Value, error) { return v.ask(ctx, wire.ToolsList, params) })
	return o, err
}

// AllTools reads every page of t's tools through list, which makes one request.
func (t Target) AllTools(meta rawjson.Value, list func(params rawjson.Value) (rawjson.Value, error)) ([]rawjson.Value, error) {
	var tools []rawjson.Value
	var cursor rawjson.Value
	for pages, size := 0, 0; pages <= maxTools && len(tools) <= maxTools && size <= maxReply; pages++ {
		page, err := list(rawjson.Obj("cursor", cursor, "_meta", meta))
		if err != nil {
			return nil, err
		}
		tools, size = append(tools, page.Get("tools").Items()...), size+len(page)
		if cursor = page.Get("nextCursor"); cursor.Text() == "" && len(tools) <= maxTools {
			return tools, nil
		}
	}
	return nil, t.fail(&Error{Stage: Tool}, "it lists more than the limit of %d tools or %d MiB", maxTools, maxReply>>20)
}

// A visitor is a client that makes one request at a time.
type visitor struct {
	target Target
	pipe   Pipe
	heard  chan heard
	left   chan struct{}
}

type heard struct {
	message *wire.Message
	err     error
}

func (v *visitor) tell(h heard) {
	select {
	case v.heard <- h:
	case <-v.left:
	}
}

func (v *visitor) Receive(m *wire.Message) { v.tell(heard{message: m}) }

func (v *visitor) Fail(id rawjson.Value, err error) {
	if id != nil {
		v.tell(heard{err: err})
	}
}

func (v *visitor) End(err error) {
	if err == nil {
		err = v.target.fail(&Error{Stage: Network}, "the server's program ended")
	}
	go v.tell(heard{err: err})
}

func (v *visitor) ask(ctx context.Context, method string, params rawjson.Value) (rawjson.Value, error) {
	id := wire.NewID()
	go v.pipe.Send(wire.Request(id, method, params))
	for {
		var h heard
		select {
		case h = <-v.heard:
		case <-ctx.Done():
			return nil, v.target.fail(&Error{Stage: Network}, "the server did not answer in time").Hint("try again, then ask the server's operator")
		}
		switch m := h.message; {
		case h.err != nil:
			return nil, h.err
		case m.IsRequest():
			go v.pipe.Send(wire.Failure(m.ID, wire.InvalidRequest, "ccp is only listing tools"))
		case wire.Key(m.ID) != wire.Key(id):
		case m.Result.Get("_meta", challengeKey) != nil:
			return nil, v.target.fail(&Error{Stage: Auth}, "the server asks for a sign-in")
		case !m.Result.Is('{'):
			return nil, v.target.fail(&Error{Stage: Protocol, Said: m.Error.Get("message").Text()}, "the server answers %s with an error", method)
		default:
			return m.Result, nil
		}
	}
}
