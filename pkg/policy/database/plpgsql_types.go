package database

import (
	"fmt"
	"slices"
	"strings"

	pg "github.com/sqlc-dev/oliphant"
	"github.com/sqlc-dev/oliphant/ast"
)

// The PL/pgSQL parser has no catalog. It refuses a type from most schemas, takes an enum for a row
// and a %ROWTYPE for a scalar, and drops the default of a row. Types do not change what a body does,
// so each is replaced by one of these, by how the body uses the variable.
const (
	standInPrefix = "ccp_stand_in_"
	scalarStandIn = standInPrefix + "scalar%TYPE"
	rowStandIn    = standInPrefix + "row" // a name that the parser does not know is a row
)

// A routine is the body of a PL/pgSQL function.
type routine struct {
	text   string
	tokens []*ast.ScanToken // without comments
	rows   map[string]bool  // the names whose fields are assigned to

	variables []string
	rewritten strings.Builder
	copied    int // how much of text is in rewritten
}

func scanRoutine(text string) (*routine, error) {
	if err := checkLimits(text); err != nil {
		return nil, err
	}
	scan, err := pg.Scan(text)
	if err != nil {
		return nil, err
	}
	r := &routine{text: text, rows: map[string]bool{}, variables: slices.Clone(implicitVariables)}
	r.tokens = slices.DeleteFunc(scan.Tokens, func(t *ast.ScanToken) bool {
		return t.Token == ast.Token_SQL_COMMENT || t.Token == ast.Token_C_COMMENT
	})
	r.findTargets()
	return r, nil
}

var implicitVariables = []string{
	"found", "sqlstate", "sqlerrm", "tg_name", "tg_when", "tg_level", "tg_op", "tg_relid", "tg_relname",
	"tg_table_name", "tg_table_schema", "tg_nargs", "tg_argv", "tg_event", "tg_tag",
}

// word returns a token in lower case, with any quotes, or "" if there is no such token.
func (r *routine) word(i int) string {
	if i < 0 || i >= len(r.tokens) {
		return ""
	}
	return strings.ToLower(r.text[r.tokens[i].Start:r.tokens[i].End])
}

func (r *routine) name(i int) string { return strings.Trim(r.word(i), `"`) }

func (r *routine) is(i int, words ...string) bool { return slices.Contains(words, r.word(i)) }

// next returns the first of words from token i on that is outside parentheses, or the end.
func (r *routine) next(i int, words ...string) int {
	for depth := 0; i < len(r.tokens) && (depth > 0 || !r.is(i, words...)); i++ {
		switch r.tokens[i].Token {
		case '(':
			depth++
		case ')':
			depth--
		}
	}
	return i
}

func (r *routine) startsStatement(i int) bool {
	return r.is(i-1, ";", "begin", "then", "else", "loop", ">>")
}

// findTargets notes the rows in each list of names that may be assigned to, and the variables of loops.
func (r *routine) findTargets() {
	for i := range r.tokens {
		if r.is(i-1, "for") && r.is(i+1, "in") {
			r.variables = append(r.variables, r.name(i))
		}
		if !r.startsStatement(i) && !r.is(i-1, "into", "strict", "for", "foreach", "diagnostics") {
			continue
		}
		for j := i; r.is(j+1, ".", ","); j += 2 {
			r.rows[r.name(j)] = r.rows[r.name(j)] || r.is(j+1, ".")
		}
	}
}

// withStandIns returns the body with the types of its declarations replaced.
func (r *routine) withStandIns() string {
	declaring, begun := false, false
	for i := 0; i < len(r.tokens); i++ {
		switch {
		case r.is(i, "begin"):
			declaring, begun = false, true
		case r.is(i, "declare") && (declaring || !begun || r.startsStatement(i)):
			declaring = true
		case declaring:
			r.declaration(i)
			i = r.next(i, ";")
		}
	}
	return r.rewritten.String() + r.text[r.copied:]
}

// declaration handles the one whose name is token i.
func (r *routine) declaration(i int) {
	r.variables = append(r.variables, r.name(i))
	end := r.next(i+1, ";", ":=", "=", "default")
	switch isRow := r.rows[r.name(i)]; {
	case r.is(i+1, "cursor", "scroll", "no"):
		r.cursorArguments(r.next(i+1, "cursor", ";") + 1)
	case r.is(end-1, "refcursor", `"refcursor"`), r.is(i+1, "alias") && !isRow:
	case isRow: // a scalar of its own takes any default
		r.replace(i+1, end, fmt.Sprintf("%s; %s%d %s", rowStandIn, standInPrefix, i, scalarStandIn))
	default:
		r.replace(i+1, end, scalarStandIn)
	}
}

func (r *routine) cursorArguments(i int) {
	for r.is(i, "(", ",") {
		r.variables = append(r.variables, r.name(i+1))
		end := r.next(i+2, ",", ")", ";")
		r.replace(i+2, end, scalarStandIn)
		i = end
	}
}

// replace puts text in place of the tokens from one up to another.
func (r *routine) replace(from, to int, text string) {
	if from >= to || to > len(r.tokens) || int(r.tokens[from].Start) < r.copied {
		return // the parser will refuse it
	}
	r.rewritten.WriteString(r.text[r.copied:r.tokens[from].Start] + " " + text + " ")
	r.copied = int(r.tokens[to-1].End)
}

// definition returns a function with the body and the signature of n, and stand-ins for their types.
func (r *routine) definition(n *ast.CreateFunctionStmt) *ast.CreateFunctionStmt {
	out := &ast.CreateFunctionStmt{IsProcedure: n.IsProcedure, Funcname: []*ast.Node{stringNode(lastName(n.Funcname))}}
	var results []string
	columnsWin := r.is(r.next(0, "variable_conflict")+1, "use_column")
	for _, node := range n.Parameters {
		p := node.GetFunctionParameter()
		kind, mode := "text", p.Mode
		if r.rows[strings.ToLower(p.Name)] {
			kind = rowStandIn
		} else if lastName(p.ArgType.Names) == "refcursor" {
			kind = "refcursor"
		}
		switch mode {
		case ast.FunctionParameterMode_FUNC_PARAM_VARIADIC:
			mode = ast.FunctionParameterMode_FUNC_PARAM_IN
		case ast.FunctionParameterMode_FUNC_PARAM_TABLE, ast.FunctionParameterMode_FUNC_PARAM_OUT,
			ast.FunctionParameterMode_FUNC_PARAM_INOUT:
			mode, results = ast.FunctionParameterMode_FUNC_PARAM_INOUT, append(results, kind)
		}
		if !columnsWin {
			r.variables = append(r.variables, strings.ToLower(p.Name))
		}
		standIn := &ast.FunctionParameter{Name: p.Name, Mode: mode, ArgType: typeNamed(kind)}
		parameter := &ast.Node{Node: &ast.Node_FunctionParameter{FunctionParameter: standIn}}
		out.Parameters = append(out.Parameters, parameter)
	}
	if n.ReturnType != nil {
		out.ReturnType = typeNamed(resultStandIn(n.ReturnType, results))
		out.ReturnType.Setof = n.ReturnType.Setof
	}
	body := &ast.Node{Node: &ast.Node_List{List: &ast.List{Items: []*ast.Node{stringNode(r.withStandIns())}}}}
	out.Options = []*ast.Node{option("language", stringNode("plpgsql")), option("as", body)}
	return out
}

// resultStandIn returns a function's return type, given the types of its OUT parameters.
func resultStandIn(declared *ast.TypeName, results []string) string {
	var name string
	if builtIn(names(declared.Names)) {
		name = lastName(declared.Names)
	}
	switch {
	case len(results) == 1:
		return results[0]
	case name == "void", name == "trigger":
		return name
	case name == "event_trigger": // for which the parser writes bad JSON
		return "void"
	}
	return rowStandIn
}

func stringNode(s string) *ast.Node {
	return &ast.Node{Node: &ast.Node_String_{String_: &ast.String{Sval: s}}}
}

func typeNamed(name string) *ast.TypeName { return &ast.TypeName{Names: []*ast.Node{stringNode(name)}} }

func option(name string, value *ast.Node) *ast.Node {
	return &ast.Node{Node: &ast.Node_DefElem{DefElem: &ast.DefElem{Defname: name, Arg: value}}}
}
