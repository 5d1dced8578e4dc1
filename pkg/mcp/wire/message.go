// Package wire reads MCP's JSON-RPC messages without rewriting them, and refuses
// those that two readers could understand differently.
package wire

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"ccp/pkg/base/rawjson"
)

// Methods that change how a message is carried.
const (
	Initialize = "initialize"
	Discover   = "server/discover"
	ToolsCall  = "tools/call"
	ToolsList  = "tools/list"
	Cancelled  = "notifications/cancelled"
)

// JSON-RPC error codes.
const (
	InvalidRequest = -32600
	InternalError  = -32603
)

// metaPrefix starts the names in _meta that the specification defines.
const metaPrefix = "io.modelcontextprotocol/"

// A Message is one request, notification or response. Its values are slices of Raw.
type Message struct {
	Raw           rawjson.Value // one line, without its end
	ID            rawjson.Value // nil if missing or null
	Method        string
	Params        rawjson.Object
	Result, Error rawjson.Value

	members rawjson.Object
}

// IsRequest reports whether m expects an answer.
func (m *Message) IsRequest() bool { return m.Method != "" && m.ID != nil }

// Meta returns one of the specification's values in the _meta of m's params.
func (m *Message) Meta(name string) rawjson.Value {
	return m.Params.Get("_meta").Get(metaPrefix + name)
}

// Revision returns the revision that m names, as requests do from 2026-07-28 on.
// It is "" for earlier revisions, which agree on one in a handshake.
func (m *Message) Revision() string { return m.Meta("protocolVersion").Text() }

// OwnMeta returns the _meta for a request made on the side of m: the same
// revision and client, which offers nothing. It is nil before 2026-07-28.
func (m *Message) OwnMeta() rawjson.Value {
	if m.Revision() == "" {
		return nil
	}
	return OwnMeta(m.Revision(), m.Meta("clientInfo"), rawjson.Obj())
}

// OwnMeta returns the _meta that each request carries from 2026-07-28 on.
func OwnMeta(revision string, client, abilities rawjson.Value) rawjson.Value {
	return rawjson.Obj(metaPrefix+"protocolVersion", revision, metaPrefix+"clientInfo", client,
		metaPrefix+"clientCapabilities", abilities)
}

// NewID returns an id that no peer uses or can guess.
func NewID() rawjson.Value { return rawjson.String("ccp-" + rand.Text()) }

// With returns m with one member replaced.
func (m *Message) With(name string, value rawjson.Value) *Message {
	return New(m.members.With(name, value).Value())
}

// New returns the message in raw, which the caller has encoded itself. It checks nothing.
func New(raw rawjson.Value) *Message {
	m := &Message{Raw: raw}
	m.fill(raw.Object())
	return m
}

func (m *Message) fill(members rawjson.Object) {
	m.members, m.Method, m.Params = members, members.Get("method").Text(), members.Get("params").Object()
	m.Result, m.Error = members.Get("result"), members.Get("error")
	if id := members.Get("id"); Key(id) != "" {
		m.ID = id
	}
}

// Request returns a request, or with no id a notification.
func Request(id rawjson.Value, method string, params rawjson.Value) *Message {
	return New(rawjson.Obj("jsonrpc", "2.0", "id", id, "method", method, "params", params))
}

// Answer returns a successful response.
func Answer(id, result rawjson.Value) *Message {
	return New(rawjson.Obj("jsonrpc", "2.0", "id", id, "result", result))
}

// Failure returns an error response.
func Failure(id rawjson.Value, code int, text string) *Message {
	if id == nil {
		id = rawjson.Value("null")
	}
	return New(rawjson.Obj("jsonrpc", "2.0", "id", id, "error", rawjson.Obj("code", code, "message", text)))
}

// TextContent returns a block of a tool's result.
func TextContent(text string) rawjson.Value {
	return rawjson.Obj("type", "text", "text", rawjson.String(text))
}

// Key returns one spelling of an id, since a peer may answer 1.0 with 1. It is
// "" for anything but a string or a whole number.
func Key(id rawjson.Value) string {
	switch {
	case id.Is('"'):
		return `"` + id.Text()
	case len(bytes.Trim(id, "0123456789")) == 0:
		return string(id)
	}
	n, err := strconv.ParseFloat(string(id), 64)
	switch {
	case err != nil || n != math.Trunc(n):
		return ""
	case n == 0:
		return "0"
	case !bytes.ContainsAny(id, ".eE"):
		return string(id)
	}
	return strconv.FormatFloat(n, 'f', 0, 64)
}

// Parse reads a client's message. With an error it still returns the id and
// method if they can be made out, so that the sender can be told.
func Parse(line []byte) (*Message, error) { return parse(line, rawjson.Parse) }

// ParseReply is [Parse] for a server's message. It lets broken Unicode through:
// servers cut text in the middle of a character, and no decision rests on it.
func ParseReply(line []byte) (*Message, error) { return parse(line, rawjson.ParseAnyText) }

func parse(line []byte, read func([]byte) (rawjson.Object, error)) (*Message, error) {
	m := &Message{Raw: line}
	members, err := read(line)
	if err != nil {
		if rawjson.Value(bytes.TrimSpace(line)).Is('[') {
			return m, errors.New("it is a batch; send one message on each line")
		}
		return salvage(line), err
	}
	m.fill(members)
	return m, m.check()
}

// salvage reads the id and method of a broken message from its two ends, since the
// id may come last.
func salvage(line []byte) *Message {
	m := New(bytes.TrimSpace(line))
	if at := bytes.LastIndex(line, []byte(`"id"`)); m.ID == nil && at >= 0 {
		if tail, err := rawjson.Parse(slices.Concat([]byte("{"), line[at:])); err == nil {
			m.fill(append(m.members, tail...))
		}
	}
	return m
}

func (m *Message) check() error {
	if bytes.IndexByte(m.Raw, '\r') >= 0 || bytes.IndexByte(m.Raw, '\n') >= 0 {
		return errors.New("it holds a line break, where some readers would split it")
	}
	if err := m.members.Distinct("jsonrpc", "id", "method", "params", "result", "error"); err != nil {
		return err
	}
	var known []string
	if m.Method == ToolsCall {
		known = []string{"name", "arguments", "_meta", "task", "inputResponses", "requestState"}
	}
	if err := m.Params.Distinct(known...); err != nil {
		return err
	}
	present := func(v rawjson.Value) bool { return v != nil && !v.Is('n') }
	hasMethod, method := m.members.Get("method") != nil, rawjson.Fold(m.Method)
	name, arguments := m.Params.Get("name").Text(), m.Params.Get("arguments")
	switch {
	case m.ID == nil && present(m.members.Get("id")):
		return errors.New("its id is neither a string nor a whole number")
	case hasMethod && (m.Result != nil || m.Error != nil):
		return errors.New("it is both a request and a response")
	case present(m.Result) && present(m.Error):
		return errors.New("it has both a result and an error")
	case m.Method == "" && m.Result == nil && m.Error == nil:
		return errors.New("it has no method, result or error")
	case method != m.Method && (method == ToolsCall || method == ToolsList):
		return fmt.Errorf("the method %q could be taken for %q", m.Method, method)
	case m.Method != ToolsCall:
		return nil
	case m.ID == nil:
		return errors.New("tools/call has no id")
	case name == "" || name != strings.TrimSpace(name) || strings.ContainsFunc(name, unicode.IsControl):
		return errors.New("the tool's name is missing, or has control characters or space around it")
	case present(arguments) && !arguments.Is('{'):
		return errors.New("the tool's arguments are not an object")
	}
	return nil
}
