package powershell

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// command reads a command, and adds its redirections to stage.
func (p *parser) command(stage *node) *node {
	n := newNode(command, "")
	if p.at("&") && !p.at("&&") || p.at(".") && (endsWord(p.rest[1:]) || startsWithAny(p.rest[1:], `$"'`)) {
		n.text, p.rest = p.rest[:1], p.rest[1:]
	}
	for p.skip(); p.rest != "" && !p.atAny("\n;})|&"); p.skip() {
		switch {
		case n.parts == nil && p.atAny("->:"):
			p.fail()
		case n.parts == nil && n.text == "":
			n.parts = append(n.parts, p.commandName())
		case n.parts == nil:
			n.parts = append(n.parts, p.argument())
		case p.redirect(stage):
		case p.at("--%") && endsWord(p.rest[3:]):
			p.take("--%")
			quoted := false
			text := p.takeWhile(func(r rune) bool {
				quoted = quoted != (r == '"')
				return r != '\n' && (quoted || r != '|' && r != '&')
			})
			n.parts = append(n.parts, newNode(verbatim, text))
		default:
			n.parts = append(n.parts, p.element())
		}
	}
	if n.parts == nil {
		return p.fail()
	}
	return n
}

// commandName reads a word that follows no & or dot. Variables in it are not expanded.
func (p *parser) commandName() *node {
	name := p.argument()
	if name.kind != joined {
		return name
	}
	var text strings.Builder
	for _, piece := range name.parts {
		if piece.kind == variable {
			text.WriteByte('$')
		} else if piece.kind != literal {
			return p.fail()
		}
		text.WriteString(piece.text)
	}
	return newNode(literal, text.String())
}

// redirect adds a redirection to a stage, if one comes next.
func (p *parser) redirect(stage *node) (found bool) {
	start := p.rest
	if p.atAny("123456*") && startsWithAny(p.rest[1:], ">") {
		p.rest = p.rest[1:]
	}
	if !p.take(">") {
		return false
	}
	if p.take("&1") || p.take("&2") {
		return true
	}
	p.take(">")
	written := start[:len(start)-len(p.rest)]
	p.skip()
	stage.parts = append(stage.parts, newNode(redirection, written, p.argument()))
	return true
}

// element reads a parameter, or arguments with commas between them.
func (p *parser) element() *node {
	if p.at("-") {
		inName := func(r rune) bool { return !endsWord(string(r)) && !strings.ContainsRune(`.[:'"`, r) }
		name := span(p.rest[1:], inName)
		after := p.rest[1+len(name):]
		if first, _ := utf8.DecodeRuneInString(name); unicode.IsLetter(first) || first == '_' || first == '?' {
			if endsWord(after) || startsWithAny(after, ".[") {
				p.rest = after
				return newNode(parameter, "-"+name)
			}
			if value, ok := strings.CutPrefix(after, ":"); ok {
				p.rest = value
				p.skip()
				return newNode(parameter, "-"+name, p.commaList(p.argument))
			}
		}
	}
	p.take(",")
	return p.commaList(p.argument)
}

func (p *parser) commaList(item func() *node) *node {
	items := []*node{item()}
	for p.skip(); p.take(","); p.skip() {
		p.skipLines()
		items = append(items, item())
	}
	if len(items) == 1 {
		return items[0]
	}
	return newNode(list, "", items...)
}

// argument reads one argument of a command.
func (p *parser) argument() *node {
	switch before := p.rest; {
	case p.atAny(`({'"`), p.at("$("), p.at("@") && startsWithAny(p.rest[1:], `({'"`):
		return p.postfix(p.primary(), false)
	case p.take("@"):
		if name := p.takeWhile(isName); name != "" && (endsWord(p.rest) || p.at("=")) {
			return newNode(splat, name)
		}
		p.rest = before
	case p.take("$"):
		if n := p.variable(); p.failed || n.kind == variable && (endsWord(p.rest) || p.atAny(".[>=") || p.at("::")) {
			return p.postfix(n, false)
		}
		p.rest = before
	case p.atAny("<]"):
		return p.fail()
	case p.at(".") && startsWithAny(p.rest[1:], `$'"`):
		p.take(".")
		return newNode(literal, ".")
	}
	return p.word()
}
