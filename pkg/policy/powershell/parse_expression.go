package powershell

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// atExpression reports whether a pipeline starts with an expression, and not with a command.
func (p *parser) atExpression() bool {
	return p.atAny(`(@'"[{!,+`) || p.atVariable() || p.number() != "" ||
		p.at("-") && (span(p.rest[1:], unicode.IsLetter) == "" || in(unaryWords, p.operatorWord()))
}

func (p *parser) atVariable() bool {
	return p.at("$") && (startsWithAny(p.rest[1:], "({$?^") || span(p.rest[1:], isName) != "")
}

const unaryWords = "-not -bnot -join -split -csplit -isplit"

// operatorWord returns an operator such as -eq, if one comes next.
func (p *parser) operatorWord() string {
	if !p.at("-") {
		return ""
	}
	return "-" + strings.ToLower(span(p.rest[1:], unicode.IsLetter))
}

// number returns the number that comes next. A word such as 7z is none.
func (p *parser) number() string {
	text := span(p.rest, isName)
	if after := p.rest[len(text):]; strings.HasPrefix(after, ".") && startsWithAny(after[1:], "0123456789") {
		text += "." + span(after[1:], isName)
	}
	digits := strings.TrimRight(strings.ToLower(text), "kmgtpbdlunys")
	_, errFloat := strconv.ParseFloat(digits, 64)
	_, errInt := strconv.ParseUint(strings.ToLower(text), 0, 64)
	after := p.rest[len(text):]
	isWord := !endsWord(after) && !startsWithAny(after, "!#%*+-/<=>]:?") && !strings.HasPrefix(after, "..")
	if !startsWithAny(text, ".0123456789") || errFloat != nil && errInt != nil || isWord {
		return ""
	}
	return text
}

// expression reads operands and operators. Without commas, it ends at one.
func (p *parser) expression(commas bool) *node { return p.binary(0, commas) }

// binaryOperator returns the operator that comes next, and how tightly it binds.
func (p *parser) binaryOperator() (text string, binding int) {
	switch word := p.operatorWord(); {
	case in("-and -or -xor", word):
		return word, 2
	case word == "-f":
		return word, 6
	case len(word) > 1:
		return word, 3
	case p.at("??="), p.rest != "" && startsWithAny(p.rest[1:], "=") && p.atAny("+-*/%"), p.at("*>"):
		return "", 0
	case p.at("??"):
		return "??", 3
	case p.atAny("?:"):
		return p.rest[:1], 1
	case p.atAny("+-"):
		return p.rest[:1], 4
	case p.atAny("*/%"):
		return p.rest[:1], 5
	case p.at(".."):
		return "..", 7
	}
	return "", 0
}

func (p *parser) binary(above int, commas bool) *node {
	operand := p.unary
	if commas {
		operand = func() *node { return p.commaList(p.unary) }
	}
	left := operand()
	for {
		p.skip()
		text, binding := p.binaryOperator()
		if binding <= above {
			return left
		}
		p.rest = p.rest[len(text):]
		p.skipLines()
		left = newNode(operator, text, left, p.binary(binding, commas))
	}
}

func (p *parser) unary() *node {
	p.enter()
	defer p.leave()
	text := p.operatorWord()
	switch {
	case in(unaryWords, text):
	case p.at("++"), p.at("--"):
		text = p.rest[:2]
	case p.atAny("!+-,"):
		text = p.rest[:1]
	case p.at("["):
		return p.typed()
	default:
		n := p.postfix(p.primary(), true)
		if p.take("++") || p.take("--") {
			return newNode(operator, "++", n)
		}
		return n
	}
	p.rest = p.rest[len(text):]
	p.skipLines()
	return newNode(operator, text, p.unary())
}

// typed reads a type, a cast, or the attributes before param().
func (p *parser) typed() *node {
	n := newNode(typeName, p.brackets())
	if p.at("::") || p.at(".") {
		return p.postfix(n, true)
	}
	if p.nextKeyword("param") != "" {
		p.expect("(")
		return p.parameters()
	}
	if p.skip(); p.atAny(`$(@'"[{!`) || p.number() != "" || in(unaryWords, p.operatorWord()) {
		n.parts = append(n.parts, p.unary())
	}
	return n
}

// brackets reads a type or an attribute, and returns its name.
func (p *parser) brackets() string {
	p.enter()
	defer p.leave()
	p.expect("[")
	p.skip()
	name := p.takeWhile(func(r rune) bool { return r == '.' || isName(r) })
	p.until("]", func() {
		switch {
		case p.at("["):
			p.brackets()
		case p.atAny(`'"{`):
			p.primary()
		default:
			p.rest = p.rest[1:]
		}
	})
	return name
}

func (p *parser) primary() *node {
	p.enter()
	defer p.leave()
	switch number := p.number(); {
	case p.take("("), p.take("$("):
		return p.statements(")")
	case p.take("@("):
		return newNode(list, "", p.statements(")"))
	case p.take("{"):
		return newNode(block, "", p.statements("}").parts...)
	case p.take("@{"):
		return p.table()
	case p.take("$"):
		return p.variable()
	case p.take("'"):
		return p.singleQuoted()
	case p.take(`"`):
		return p.expandable(`"`)
	case p.at("@'"), p.at(`@"`):
		return p.hereString()
	case p.take(number) && number != "":
		return newNode(literal, number)
	}
	return p.fail()
}

func (p *parser) table() *node {
	n := newNode(table, "")
	p.until("}", func() {
		key := newNode(literal, p.takeWhile(func(r rune) bool { return r == '.' || isName(r) }))
		if key.text == "" {
			key = p.unary()
		}
		p.expect("=")
		p.skipLines()
		n.parts = append(n.parts, key, p.statement())
	})
	return n
}

// postfix reads the members, calls and indexes that follow a value.
func (p *parser) postfix(n *node, inExpression bool) *node {
	for {
		switch before := p.rest; {
		case p.take("["), p.take("?["):
			p.skipLines()
			n = newNode(index, "", n, p.expression(true))
			p.expect("]")
		case p.at(".."):
			return n
		case p.take("."), p.take("::"), p.take("?."):
			if inExpression {
				p.skipLines()
			}
			name := newNode(literal, p.takeWhile(isName))
			if name.text == "" && !p.atAny(`$('"`) {
				p.rest = before
				return n
			} else if name.text == "" {
				name = p.primary()
			}
			n = newNode(member, "", n, name)
			if p.take("(") {
				n.kind, n.parts = method, append(n.parts, p.arguments()...)
			} else if p.at("{") {
				n.kind, n.parts = method, append(n.parts, p.primary())
			}
		default:
			return n
		}
	}
}

// arguments reads those of a method, up to its closing bracket.
func (p *parser) arguments() (all []*node) {
	p.until(")", func() {
		all = append(all, p.expression(false))
		p.skipLines()
		p.take(",")
	})
	return all
}

// variable reads what follows a dollar sign. If that is no name, the sign is plain text.
func (p *parser) variable() *node {
	if p.take("{") {
		name := p.takeWhile(func(r rune) bool { return r != '}' })
		p.expect("}")
		return newNode(variable, strings.ReplaceAll(name, "`", ""))
	}
	if p.atAny("$?^") {
		name := p.rest[:1]
		p.take(name)
		return newNode(variable, name)
	}
	name := p.takeWhile(isName)
	if name == "" {
		return newNode(literal, "$")
	}
	if p.at(":") && span(p.rest[1:], isName) != "" {
		p.take(":")
		name += ":" + p.takeWhile(isName)
	}
	return newNode(variable, name)
}

func (p *parser) singleQuoted() *node {
	var text strings.Builder
	for {
		text.WriteString(p.takeWhile(func(r rune) bool { return r != '\'' }))
		if !p.take("'") {
			return p.fail()
		}
		if !p.take("'") {
			return newNode(literal, text.String())
		}
		text.WriteByte('\'')
	}
}

func (p *parser) hereString() *node {
	quote := p.rest[1:2]
	p.rest = p.rest[2:]
	p.takeWhile(isBlank)
	text, rest, closed := strings.Cut(p.rest, "\n"+quote+"@")
	if !p.at("\n") || !closed {
		return p.fail()
	}
	n := newNode(literal, strings.TrimPrefix(text, "\n"))
	if quote == `"` {
		p.rest = n.text
		n = p.expandable("")
	}
	if p.failed {
		p.after = rest
	} else {
		p.rest = rest
	}
	return n
}

// expandable reads a string with variables in it, up to a closing quote, or with "" to the end.
func (p *parser) expandable(quote string) *node {
	var w wordBuilder
	for {
		switch {
		case p.rest == "" && quote != "":
			return p.fail()
		case quote != "" && p.take(`""`):
			w.text.WriteByte('"')
		case p.rest == "", quote != "" && p.take(quote):
			return w.node()
		default:
			p.piece(&w)
		}
	}
}

// word reads an unquoted argument, which may have quoted parts.
func (p *parser) word() *node {
	var w wordBuilder
	if endsWord(p.rest) {
		return p.fail()
	}
	for !endsWord(p.rest) {
		if p.atAny(`'"`) {
			w.add(p.primary())
		} else {
			p.piece(&w)
		}
	}
	return w.node()
}

// piece reads one character, escape or expansion.
func (p *parser) piece(w *wordBuilder) {
	switch {
	case p.at("$"):
		w.add(p.primary())
	case p.take("`u{"):
		code, _ := strconv.ParseInt(p.takeWhile(isName), 16, 32) // PowerShell runs nothing if it is no number
		w.text.WriteRune(rune(code))
		p.expect("}")
	case p.take("`") && p.atAny("0abefnrtv"):
		w.text.WriteByte("\x00\a\b\x1b\f\n\r\t\v"[strings.IndexByte("0abefnrtv", p.rest[0])])
		p.rest = p.rest[1:]
	case p.rest != "":
		_, size := utf8.DecodeRuneInString(p.rest)
		w.text.WriteString(p.rest[:size])
		p.rest = p.rest[size:]
	}
}

// A wordBuilder joins the pieces of a string.
type wordBuilder struct {
	parts []*node
	text  strings.Builder // what follows the parts
}

func (w *wordBuilder) add(n *node) {
	if n.kind == literal {
		w.text.WriteString(n.text)
		return
	}
	w.parts = append(w.parts, newNode(literal, w.text.String()), n)
	w.text.Reset()
}

func (w *wordBuilder) node() *node {
	last := newNode(literal, w.text.String())
	if w.parts == nil {
		return last
	}
	return newNode(joined, "", append(w.parts, last)...)
}
