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

	"github.com/go-json-experiment/json/jsontext"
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
	Raw           Value // one line, without its end
	ID            Value // nil if missing or null
	Method        string
	Params        Object
	Result, Error Value

	members Object
}

// IsRequest reports whether m expects an answer.
func (m *Message) IsRequest() bool { return m.Method != "" && m.ID != nil }

// Meta returns one of the specification's values in the _meta of m's params.
func (m *Message) Meta(name string) Value { return m.Params.Get("_meta").Get(metaPrefix + name) }

// Revision returns the revision that m names, as requests do from 2026-07-28 on.
// It is "" for earlier revisions, which agree on one in a handshake.
func (m *Message) Revision() string { return m.Meta("protocolVersion").Text() }

// OwnMeta returns the _meta for a request made on the side of m: the same
// revision and client, which offers nothing. It is nil before 2026-07-28.
func (m *Message) OwnMeta() Value {
	if m.Revision() == "" {
		return nil
	}
	return OwnMeta(m.Revision(), m.Meta("clientInfo"), Obj())
}

// OwnMeta returns the _meta that each request carries from 2026-07-28 on.
func OwnMeta(revision string, client, abilities Value) Value {
	return Obj(metaPrefix+"protocolVersion", revision, metaPrefix+"clientInfo", client, metaPrefix+"clientCapabilities", abilities)
}

// NewID returns an id that no peer uses or can guess.
func NewID() Value { return String("ccp-" + rand.Text()) }

// With returns m with one member replaced.
func (m *Message) With(name string, value Value) *Message {
	return build(m.members.With(name, value).Value())
}

func build(raw Value) *Message {
	m := &Message{Raw: raw}
	m.fill(raw.Object())
	return m
}

func (m *Message) fill(members Object) {
	m.members, m.Method, m.Params = members, members.Get("method").Text(), members.Get("params").Object()
	m.Result, m.Error = members.Get("result"), members.Get("error")
	if id := members.Get("id"); Key(id) != "" {
		m.ID = id
	}
}

// Request returns a request, or with no id a notification.
func Request(id Value, method string, params Value) *Message {
	return build(Obj("jsonrpc", "2.0", "id", id, "method", method, "params", params))
}

// Answer returns a successful response.
func Answer(id, result Value) *Message {
	return build(Obj("jsonrpc", "2.0", "id", id, "result", result))
}

// Failure returns an error response.
func Failure(id Value, code int, text string) *Message {
	if id == nil {
		id = Value("null")
	}
	return build(Obj("jsonrpc", "2.0", "id", id, "error", Obj("code", code, "message", text)))
}

// Key returns one spelling of an id, since a peer may answer 1.0 with 1. It is
// "" for anything but a string or a whole number.
func Key(id Value) string {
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
func Parse(line []byte) (*Message, error) { return parse(line) }

// ParseReply is [Parse] for a server's message. It lets broken Unicode through:
// servers cut text in the middle of a character, and no decision rests on it.
func ParseReply(line []byte) (*Message, error) { return parse(line, jsontext.AllowInvalidUTF8(true)) }

func parse(line []byte, options ...jsontext.Options) (*Message, error) {
	m := &Message{Raw: line}
	members, err := split(line, '{', options...)
	if err != nil {
		if Value(bytes.TrimSpace(line)).Is('[') {
			return m, errors.New("it is a batch; send one message on each line")
		}
		return salvage(line), errors.New(strings.TrimPrefix(err.Error(), "jsontext: "))
	}
	m.fill(members)
	return m, m.check()
}

// salvage makes out whose a broken message was from its two ends: the id may come last.
func salvage(line []byte) *Message {
	m := build(bytes.TrimSpace(line))
	if at := bytes.LastIndex(line, []byte(`"id"`)); m.ID == nil && at >= 0 {
		if tail, err := split(slices.Concat([]byte("{"), line[at:]), '{'); err == nil {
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
	present := func(v Value) bool { return v != nil && !v.Is('n') }
	hasMethod, method := m.members.Get("method") != nil, fold(m.Method)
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

// Distinct fails if a reader that ignores case could take one of o's names for
// another, or for one of the known names.
func (o Object) Distinct(known ...string) error {
	seen := make(map[string]string, 8)
	for _, m := range o {
		folded := fold(m.Name)
		other, taken := seen[folded]
		for _, name := range known {
			if name != m.Name && strings.EqualFold(name, folded) {
				other, taken = name, true
			}
		}
		if taken {
			return fmt.Errorf("the key %.60q could be taken for %.60q", m.Name, other)
		}
		seen[folded] = m.Name
	}
	return nil
}

// fold spells a name as the most forgiving reader sees it. Going through upper
// case takes in the long s and the dotless i, and C strings end at a NUL.
func fold(name string) string {
	name, _, _ = strings.Cut(name, "\x00")
	return strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, strings.TrimSpace(name))
}
