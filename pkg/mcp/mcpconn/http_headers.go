package mcpconn

import (
	"context"
	"encoding/base64"
	"net/http"
	"slices"
	"strings"
	"sync"

	"golang.org/x/net/http/httpguts"

	"ccp/pkg/base/rawjson"
	"ccp/pkg/mcp/wire"
)

const maxSchemaDepth = 32

// paramHeaders knows which arguments each tool wants repeated in headers.
type paramHeaders struct {
	tools sync.Map // name → []binding
}

type binding struct {
	header string
	path   []string
}

func (h *paramHeaders) learn(page rawjson.Value) {
	for _, tool := range page.Get("tools").Items() {
		h.tools.Store(tool.Get("name").Text(), bindings(tool.Get("inputSchema"), nil))
	}
}

func bindings(schema rawjson.Value, path []string) (found []binding) {
	o := schema.Object()
	if name := o.Get("x-mcp-header").Text(); path != nil && httpguts.ValidHeaderFieldName(name) {
		found = append(found, binding{"Mcp-Param-" + name, path})
	}
	if len(path) < maxSchemaDepth {
		for _, property := range o.Get("properties").Object() {
			found = append(found, bindings(property.Value, append(slices.Clip(path), property.Name))...)
		}
	}
	return found
}

// copyToHeaders repeats parts of a 2026-07-28 message in headers, as that revision requires.
func (p *httpPipe) copyToHeaders(ctx context.Context, m *wire.Message, header http.Header) {
	header.Set("Mcp-Method", m.Method)
	switch m.Method {
	case "resources/read":
		header.Set("Mcp-Name", headerValue(m.Params.Get("uri").Text()))
	case "prompts/get", wire.ToolsCall:
		header.Set("Mcp-Name", headerValue(m.Params.Get("name").Text()))
	}
	if m.Method != wire.ToolsCall {
		return
	}
	for _, b := range p.bindingsOf(ctx, m) {
		switch v := m.Params.Get("arguments").Get(b.path...); {
		case v.Is('"'):
			header.Set(b.header, headerValue(v.Text()))
		case v.Is('t') || v.Is('f'):
			header.Set(b.header, string(v))
		case wire.Key(v) != "":
			header.Set(b.header, wire.Key(v))
		}
	}
}

// bindingsOf returns the bindings of a call's tool. It lists the tools itself
// if the client calls one from memory.
func (p *httpPipe) bindingsOf(ctx context.Context, call *wire.Message) []binding {
	name := call.Params.Get("name").Text()
	known, ok := p.params.tools.Load(name)
	if !ok && p.kind == otherClient { // The SDK lists the tools itself when a server misses a header.
		if _, err := p.listTools(ctx, call); err != nil {
			return nil // The call will meet the same fault.
		}
		known, _ = p.params.tools.LoadOrStore(name, []binding(nil))
	}
	found, _ := known.([]binding)
	return found
}

// listTools lists the server's tools in the name of call's client, which sees nothing of it.
func (p *httpPipe) listTools(ctx context.Context, call *wire.Message) ([]rawjson.Value, error) {
	return p.target.AllTools(call.OwnMeta(), func(params rawjson.Value) (page rawjson.Value, err error) {
		list := wire.Request(wire.NewID(), wire.ToolsList, params)
		err = p.post(ctx, list, func(reply *wire.Message) { page = reply.Result })
		return page, err
	})
}

func headerValue(text string) string {
	const prefix, suffix = "=?base64?", "?="
	printable := !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
	looksEncoded := strings.HasPrefix(text, prefix) && strings.HasSuffix(text, suffix)
	if printable && !looksEncoded && text == strings.TrimSpace(text) {
		return text
	}
	return prefix + base64.StdEncoding.EncodeToString([]byte(text)) + suffix
}
