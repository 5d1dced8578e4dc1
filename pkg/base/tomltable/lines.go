package tomltable

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// separator comes before each key of a path. A member of a list has its index as its key.
const separator = "\x00"

// An indexer finds the line on which each path of a valid document first appears.
type indexer struct {
	data         []byte
	lines        map[string]int
	members      map[string]int // how many each list of tables has so far
	line, offset int            // how far the lines have been counted
}

func indexLines(data []byte) map[string]int {
	x := indexer{data: data, lines: map[string]int{}, members: map[string]int{}, line: 1}
	var p unstable.Parser
	header := ""
	for p.Reset(data); p.NextExpression(); {
		if node := p.Expression(); node.Kind == unstable.KeyValue {
			x.value(x.keys(header, node), node.Value())
		} else {
			header = x.keys("", node)
		}
	}
	return x.lines
}

// keys records the keys of a header or pair below path, and returns the path that they lead to.
func (x *indexer) keys(path string, node *unstable.Node) string {
	for keys := node.Key(); keys.Next(); {
		path += separator + string(keys.Node().Data)
		x.record(path, keys.Node())
		if node.Kind == unstable.ArrayTable && keys.IsLast() {
			x.members[path]++
		}
		if n := x.members[path]; n > 0 {
			path += separator + strconv.Itoa(n-1)
			x.record(path, keys.Node())
		}
	}
	return path
}

// value records the inline tables in a value, which may span many lines.
func (x *indexer) value(path string, node *unstable.Node) {
	if node.Kind != unstable.InlineTable && node.Kind != unstable.Array {
		return
	}
	for i, children := 0, node.Children(); children.Next(); i++ {
		switch child := children.Node(); child.Kind {
		case unstable.KeyValue:
			x.value(x.keys(path, child), child.Value())
		case unstable.InlineTable:
			member := path + separator + strconv.Itoa(i)
			x.record(member, child)
			x.value(member, child)
		}
	}
}

func (x *indexer) record(path string, node *unstable.Node) {
	offset := max(x.offset, int(node.Raw.Offset))
	x.line += bytes.Count(x.data[x.offset:offset], []byte("\n"))
	x.offset = offset
	if x.lines[path] == 0 {
		x.lines[path] = x.line
	}
}

// pastedText names what an editor or a web page left at a syntax error, if anything. rest starts there.
func pastedText(rest []byte, column int) string {
	switch r, _ := utf8.DecodeRune(rest); {
	case bytes.HasPrefix(rest, []byte("```")):
		return "it has a Markdown code fence; remove that line"
	case r == '\r' && !bytes.HasPrefix(rest, []byte("\r\n")):
		return "a line ends with CR alone; save the file with LF or CRLF"
	case r >= utf8.RuneSelf && unicode.In(r, unicode.Zs, unicode.Cf, unicode.Pi, unicode.Pf):
		return fmt.Sprintf("column %d has the special space or quote %U; type a plain one", column, r)
	}
	return ""
}

// DefinedTwice is the cause that [Syntax] gives for a repeated key or table.
const DefinedTwice = "a key or table is defined twice"

// NotClosed is the cause for a string without its end.
const NotClosed = "a string is malformed or not closed"

// Syntax returns the place and cause of an error from the TOML parser. The parser's
// own message may quote the file, and is all that tells its errors apart.
func Syntax(err error) (line, column int, cause string) {
	if located, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, column = located.Position()
	}
	for _, known := range [][2]string{
		{"already", DefinedTwice},
		{"should be a", DefinedTwice},
		{"escape", "a string holds an invalid escape"},
		{"UTF-8", "the text is not UTF-8"},
		{"string", NotClosed},
		{"expected '='", "expected an equals sign after the key"},
		{"table name", "a table header is not closed"},
		{"nested", "values are nested too deeply"},
		{"expected newline", "expected the end of the line"},
		{"value", "expected a valid value"},
	} {
		if strings.Contains(err.Error(), known[0]) {
			return line, column, known[1]
		}
	}
	return line, column, "invalid TOML syntax"
}

// Unclosed returns where a multi-line string opens, if its missing end is the cause of err, which the parser
// reported at an offset. The parser reads on to the end of the text, or to the quotes that open the next string.
func Unclosed(data []byte, offset int, err error) (opening int, found bool) {
	if _, quotes, toEnd := strings.Cut(err.Error(), "string not terminated by "); toEnd {
		opening = bytes.LastIndex(data, []byte(quotes))
		return opening, opening >= 0
	}
	for _, quotes := range [][]byte{[]byte(`"""`), []byte("'''")} {
		next := max(0, bytes.LastIndex(data[:offset], quotes))
		opening = max(0, bytes.LastIndex(data[:next], quotes))
		if followsKey(data[:opening]) && followsKey(data[:next]) {
			return opening, true
		}
	}
	return 0, false
}

// followsKey reports whether the last line of some text is a bare key and an equals sign.
func followsKey(text []byte) bool {
	line := bytes.TrimSpace(text[bytes.LastIndexByte(text, '\n')+1:])
	key, rest, found := bytes.Cut(line, []byte("="))
	return found && len(rest) == 0 && len(bytes.Fields(key)) == 1
}

// offsetOf returns the offset of a line and column.
func offsetOf(data []byte, line, column int) (offset int) {
	for range line - 1 {
		offset += bytes.IndexByte(data[offset:], '\n') + 1
	}
	return min(offset+max(column-1, 0), len(data))
}
