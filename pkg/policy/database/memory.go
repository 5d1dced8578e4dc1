package database

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"
)

// memoryFields is the least that a record in a memory project holds.
var memoryFields = []string{
	"claim", "source", "owner", "observed_at", "effective_at", "verification_status", "sensitivity",
}

// A record says which columns a write stores values in.
type record struct {
	isNew         bool     // it adds rows, which hold only the named columns
	named         []string // for new rows
	blank         []string // those that may be left with no value
	valuesUnknown bool     // the values are not in the SQL
}

func columnNames(targets []*ast.Node) []string {
	out := make([]string, len(targets))
	for i, target := range targets {
		out[i] = target.GetResTarget().GetName()
	}
	return out
}

// valuesOf returns the rows of VALUES, or the expressions that a query selects.
func valuesOf(q *ast.SelectStmt) (rows [][]*ast.Node) {
	for _, list := range q.GetValuesLists() {
		rows = append(rows, list.GetList().GetItems())
	}
	if len(q.GetTargetList()) == 0 {
		return rows
	}
	var row []*ast.Node
	for _, target := range q.TargetList {
		if value := target.GetResTarget().Val; !isStar(value) {
			row = append(row, value)
		}
	}
	return [][]*ast.Node{row}
}

// isStar reports whether n stands for several columns, and so shifts the rest.
func isStar(n *ast.Node) bool {
	path := slices.Concat(n.GetColumnRef().GetFields(), n.GetAIndirection().GetIndirection())
	return len(path) > 0 && path[len(path)-1].GetAStar() != nil
}

func inserted(columns []*ast.Node, rows [][]*ast.Node) *record {
	r := &record{isNew: true, named: columnNames(columns), valuesUnknown: len(rows) == 0}
	for i, name := range r.named {
		if slices.ContainsFunc(rows, func(row []*ast.Node) bool {
			return len(row) != len(columns) || slices.ContainsFunc(row, isStar) || !hasValue(row[i])
		}) {
			r.blank = append(r.blank, name)
		}
	}
	return r
}

func assigned(targets []*ast.Node) *record {
	r := &record{}
	for _, n := range targets {
		target := n.GetResTarget()
		value := target.Val
		multi := value.GetMultiAssignRef()
		if multi != nil && int(multi.Colno) <= len(multi.Source.GetRowExpr().GetArgs()) {
			value = multi.Source.GetRowExpr().Args[multi.Colno-1]
		}
		// An upsert's new row is checked as an insertion.
		if !hasValue(value) && columnOf(value.GetColumnRef()) != (column{"excluded", target.Name}) {
			r.blank = append(r.blank, target.Name)
		}
	}
	return r
}

// hasValue reports whether an expression is surely neither null nor blank.
func hasValue(n *ast.Node) bool {
	n = uncast(n)
	if c := n.GetAConst(); c != nil {
		return !c.Isnull && (c.GetSval() == nil || strings.TrimSpace(c.GetSval().Sval) != "")
	}
	if e := n.GetAExpr(); e != nil && slices.Contains([]string{"+", "-", "||"}, lastName(e.Name)) {
		return hasValue(e.Lexpr) && hasValue(e.Rexpr)
	}
	if call := n.GetFuncCall(); strings.HasSuffix(lastName(call.GetFuncname()), "_build_object") {
		return len(call.Args) > 0
	}
	return isClock(n)
}

// refuseInMemory says why a memory project does not take an effect, or returns "".
func (e effect) refuseInMemory(tables []string) string {
	if e.transaction {
		return ""
	}
	if e.table.name == "" || !slices.ContainsFunc(tables, e.table.is) {
		return fmt.Sprintf("it takes writes only to %s, and this SQL %s", strings.Join(tables, ", "), e.what)
	}
	if e.record == nil {
		return ""
	}
	var missing []string
	for _, field := range memoryFields {
		r := e.record
		if r.valuesUnknown || slices.Contains(r.blank, field) || r.isNew && !slices.Contains(r.named, field) {
			missing = append(missing, field)
		}
	}
	if len(missing) == 0 {
		return ""
	}
	return fmt.Sprintf("each record in %s needs %s; name each of these columns and give it a literal value or now()",
		e.table.qualified(), strings.Join(missing, ", "))
}

// is reports whether t is the table that a policy lists as NAME or SCHEMA.NAME.
func (t table) is(listed string) bool {
	schema, name, ok := strings.Cut(listed, ".")
	if !ok {
		schema, name = "public", listed
	}
	return t.name == name && (t.schema == schema || t.schema == "" && schema == "public")
}
