package mcpconn

import (
	"context"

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
	l, err := d.link(ctx, t)
	if err != nil {
		return o, err
	}
	defer func() { _ = l.Close() }()
	// Some servers list a tool only to clients that could answer its questions.
	abilities := rawjson.Obj("elicitation", rawjson.Obj(), "roots", rawjson.Obj(), "sampling", rawjson.Obj())
	client := rawjson.Obj("name", ClientName, "version", host.Version)
	var meta rawjson.Value
	params := rawjson.Obj("protocolVersion", initializeRevision, "capabilities", abilities, "clientInfo", client)
	hello, err := l.ask(ctx, wire.Initialize, params)
	if failedAt(err, Protocol) { // The server may know only 2026-07-28.
		meta = wire.OwnMeta(discoverRevision, client, abilities)
		found, again := l.ask(ctx, wire.Discover, rawjson.Obj("_meta", meta))
		if again == nil {
			hello, err = found, nil
		} else if failedAt(again, Auth) {
			err = again
		}
	} else if err == nil {
		l.pipe.Send(wire.Request(nil, initialized, nil))
	}
	if err != nil {
		return o, err
	}
	o.Instructions = hello.Get("instructions").Text()
	o.Tools, err = t.AllTools(meta, func(params rawjson.Value) (rawjson.Value, error) {
		return l.ask(ctx, wire.ToolsList, params)
	})
	return o, err
}

// ListPage makes one tools/list request, and returns its result.
type ListPage func(params rawjson.Value) (rawjson.Value, error)

// AllTools reads every page of t's tools.
func (t Target) AllTools(meta rawjson.Value, list ListPage) ([]rawjson.Value, error) {
	var tools []rawjson.Value
	var cursor rawjson.Value
	for pages, size := 0, 0; pages <= maxTools && len(tools) <= maxTools && size <= wire.MaxMessage; pages++ {
		page, err := list(rawjson.Obj("cursor", cursor, "_meta", meta))
		if err != nil {
			return nil, err
		}
		tools, size = append(tools, page.Get("tools").Items()...), size+len(page)
		cursor = page.Get("nextCursor")
		if cursor.Text() == "" && len(tools) <= maxTools {
			return tools, nil
		}
	}
	return nil, t.fail(&Error{Stage: Tool}, "it lists more than the limit of %d tools or %d MiB",
		maxTools, wire.MaxMessage>>20)
}

// ask makes one request and waits for its result.
func (l *link) ask(ctx context.Context, method string, params rawjson.Value) (rawjson.Value, error) {
	id := wire.NewID()
	go l.pipe.Send(wire.Request(id, method, params))
	for {
		e, err := l.next(ctx)
		if ctx.Err() != nil {
			return nil, l.target.gaveUp(ctx, Network, l.lastWords())
		}
		if err != nil {
			return nil, err
		}
		switch m := e.message; {
		case e.err != nil:
			return nil, e.err
		case m.IsRequest():
			go l.pipe.Send(wire.Failure(m.ID, wire.InvalidRequest, "ccp is only listing tools"))
		case wire.Key(m.ID) != wire.Key(id):
		case m.Result.Get("_meta", challengeKey) != nil:
			return nil, l.target.fail(&Error{Stage: Auth}, "the server asks for a sign-in")
		case !m.Result.Is('{'):
			failure := &Error{Stage: Protocol, Said: m.Error.Get("message").Text()}
			return nil, l.target.fail(failure, "the server answers %s with an error", method)
		default:
			return m.Result, nil
		}
	}
}
