package database

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"
)

// A test is a comparison of one of the target's columns that some rows fail.
type test struct {
	column, op string
	bound      string // the constant of an inequality
}

// coversAllWith reports whether every row may pass t or u.
func (t test) coversAllWith(u test) bool {
	switch {
	case t.column != u.column:
		return false
	case t.op == "set" || u.op == "set":
		return t.op != u.op
	case t.op == "null" || u.op == "null":
		return false
	}
	if t.op[0] == '>' {
		t, u = u, t
	}
	if (t.op == "<" || t.op == "<=") && (u.op == ">" || u.op == ">=") {
		return !hasGap(t.bound, u.bound)
	}
	return t.op == "<>" || u.op == "<>"
}

// hasGap reports whether some value surely lies above a and below b.
func hasGap(a, b string) bool {
	x, errX := strconv.ParseFloat(a, 64)
	y, errY := strconv.ParseFloat(b, 64)
	if errX == nil && errY == nil {
		return x+1 < y
	}
	return a != "" && len(a) == len(b) && a < b // dates compare as text
}

type column struct{ owner, name string }

func columnOf(ref *ast.ColumnRef) column {
	fields := ref.GetFields()
	return column{lastName(fields[:max(len(fields)-1, 0)]), lastName(fields)}
}

// negate returns the opposite operator if negated. Any operator without one,
// and the opposite of a match, is "<>".
func negate(op string, negated bool) string {
	if !negated {
		return op
	}
	return cmp.Or(map[string]string{
		"<>": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<", "!~~": "~~", "!~~*": "~~*", "!~": "~", "!~*": "~*",
	}[op], "<>")
}

func (s scope) expression(e *ast.A_Expr, negated bool) []test {
	op := lastName(e.Name)
	switch e.Kind {
	case ast.A_Expr_Kind_AEXPR_NULLIF:
		return nil
	case ast.A_Expr_Kind_AEXPR_DISTINCT:
		negated = !negated
	case ast.A_Expr_Kind_AEXPR_BETWEEN, ast.A_Expr_Kind_AEXPR_BETWEEN_SYM,
		ast.A_Expr_Kind_AEXPR_NOT_BETWEEN, ast.A_Expr_Kind_AEXPR_NOT_BETWEEN_SYM:
		bounds := e.Rexpr.GetList().Items
		tests := slices.Concat(s.compare(e.Lexpr, ">=", bounds[0]), s.compare(e.Lexpr, "<=", bounds[1]),
			s.compare(bounds[0], "<=", e.Lexpr), s.compare(bounds[1], ">=", e.Lexpr))
		if len(tests) > 0 && strings.HasPrefix(op, "NOT") != negated {
			return []test{{column: tests[0].column, op: "<>"}}
		}
		return tests
	}
	op = negate(op, negated)
	if strings.HasPrefix(op, "!") {
		op = "<>"
	}
	if tests := s.compare(e.Lexpr, op, e.Rexpr); tests != nil {
		return tests
	}
	mirrored := map[string]string{
		"=": "=", "<>": "<>", "<": ">", "<=": ">=", ">": "<", ">=": "<=", "&&": "&&", "<@": "@>",
	}[op]
	if mirrored != "" {
		return s.compare(e.Rexpr, mirrored, e.Lexpr)
	}
	return nil
}

// compare returns the test "subject op value" if some rows can fail it.
func (s scope) compare(subject *ast.Node, op string, value *ast.Node) []test {
	if row := subject.GetRowExpr(); row != nil {
		var tests []test
		for _, item := range row.Args {
			tests = append(tests, s.compare(item, op, value)...)
		}
		return tests
	}
	c, nonNegative := subjectOf(subject)
	joined := columnOf(value.GetColumnRef())
	ours := slices.Contains(s.rows, c.owner) ||
		c.owner == "" && (!s.shared || joined.owner != "" && joined.name != c.name)
	if c.name == "" || !ours || slices.Contains(s.rows, c.name) {
		return nil
	}
	if c.owner == "" && slices.Contains(s.variables, strings.ToLower(c.name)) {
		return nil
	}
	if s.dependsOnRow(c, op, value) && (op != "<>" || !isNormalForm(value, subject)) {
		return nil
	}
	if op == "=" && isFalse(value) {
		op = "<>"
	} else if op == "<>" && isFalse(value) {
		op = "="
	}
	bound, constant := constantOf(value)
	if constant && matchesAll(c.name, nonNegative, op, bound) || op == "=" && listsTrueAndFalse(value) {
		return nil
	}
	switch op {
	case "<", "<=", ">", ">=":
		alwaysPast := slices.Contains([]string{"created_at", "inserted_at", "updated_at"}, c.name)
		if op[0] == '<' && alwaysPast && notBeforeNow(value) && addend(subject) == nil {
			return nil
		}
		return []test{{c.name, op, bound}}
	case "<>", "null", "set":
		return []test{{column: c.name, op: op}}
	case "=", "~~", "~~*", "~", "~*", "^@", "@>", "<@", "&&", "?", "?|", "?&", "@@", "@?", "<<", "<<=":
		return []test{{column: c.name, op: "="}}
	}
	return nil
}

// subjectOf returns the column that an expression tells rows apart by, and
// whether the expression is never negative.
func subjectOf(n *ast.Node) (c column, nonNegative bool) {
	switch e := uncast(n).GetNode().(type) {
	case *ast.Node_ColumnRef:
		c = columnOf(e.ColumnRef)
		return c, isKey(c.name)
	case *ast.Node_AIndirection:
		return subjectOf(e.AIndirection.Arg)
	case *ast.Node_CollateClause:
		return subjectOf(e.CollateClause.Arg)
	case *ast.Node_CoalesceExpr:
		return subjectOf(e.CoalesceExpr.Args[0])
	case *ast.Node_AExpr:
		right, constant := constantOf(e.AExpr.Rexpr)
		switch op := lastName(e.AExpr.Name); {
		case constant && slices.Contains([]string{"->", "->>", "#>", "#>>", "+", "-", "||"}, op),
			op == "%" && hasGap("0", right), op == "*" && hasGap("0", right):
			return subjectOf(e.AExpr.Lexpr)
		case slices.Contains([]string{"+", "-", "*"}, op) && twoColumns(e.AExpr):
			return subjectOf(e.AExpr.Lexpr)
		case op == "-" && isClock(e.AExpr.Lexpr):
			return subjectOf(e.AExpr.Rexpr)
		}
	case *ast.Node_FuncCall:
		if len(e.FuncCall.Args) == 0 {
			break
		}
		switch args := e.FuncCall.Args; lastName(e.FuncCall.Funcname) {
		case "lower", "upper", "btrim", "ltrim", "rtrim", "date", "md5", "age",
			"split_part", "to_char", "round", "floor", "ceil":
			return subjectOf(args[0])
		case "left", "right", "substring", "substr":
			if length := args[len(args)-1].GetAConst().GetIval().GetIval(); length > 0 {
				return subjectOf(args[0])
			}
		case "date_trunc", "date_part", "extract", "timezone":
			return subjectOf(args[len(args)-1])
		case "length", "char_length", "octet_length", "abs", "cardinality", "array_length", "jsonb_array_length":
			c, _ = subjectOf(args[0])
			return c, true
		}
	}
	return column{}, false
}

func isKey(name string) bool {
	return name == "id" || name == "ctid" || name == "uuid" || strings.HasSuffix(name, "_id")
}

// isOptional reports whether a column's name says that only some rows have a value.
func isOptional(name string) bool {
	const marks = `deleted removed archived discarded trashed purged revoked expired banned blocked disabled
		deactivated suspended locked cancelled canceled closed resolved completed finished ended processed sent
		delivered shipped paid refunded rejected failed merged used consumed unsubscribed confirmed verified
		published error reason`
	return slices.ContainsFunc(strings.Fields(marks), func(mark string) bool {
		word := strings.ToLower(name) // "deletedAt" is as usual as deleted_at
		return word == mark+"at" || slices.Contains(strings.Split(word, "_"), mark) && !strings.HasPrefix(word, "is_")
	})
}

// twoColumns reports whether an operator joins two different columns.
func twoColumns(e *ast.A_Expr) bool {
	l, r := columnOf(e.Lexpr.GetColumnRef()).name, columnOf(e.Rexpr.GetColumnRef()).name
	return l != "" && r != "" && l != r
}

// isNormalForm reports whether value is a column's normal form, as in "email <> lower(email)".
func isNormalForm(value, subject *ast.Node) bool {
	call := value.GetFuncCall()
	return subject.GetColumnRef() != nil && slices.Contains([]string{"lower", "btrim"}, lastName(call.GetFuncname())) &&
		len(call.Args) == 1 && call.Args[0].GetColumnRef() != nil
}

// dependsOnRow reports whether value may adapt itself to each row, as in
// "id = id" or "id <= (SELECT max(id) FROM target)".
func (s scope) dependsOnRow(c column, op string, value *ast.Node) (depends bool) {
	strict := op == "<" || op == ">" || op == "<>"
	walk(value, func(node any) bool {
		switch n := node.(type) {
		case *ast.ColumnRef:
			other := columnOf(n)
			ours := other.owner == "" || slices.Contains(s.rows, other.owner)
			copied := slices.Contains(s.copies, other.owner)
			// Comparing two rows that were joined on another column finds duplicates.
			duplicates := strict && ours && other.owner != "" && c.owner != "" && other.owner != c.owner
			depends = depends || other.name == c.name && (ours || copied) && !duplicates
		case *ast.SelectStmt:
			if len(n.FromClause) > 0 {
				depends = depends || s.selectsOuterColumn(n, c.name) ||
					s.yieldsEveryRow(n) && (op != "=" || !slices.ContainsFunc(n.TargetList, isExtreme))
				return false
			}
		}
		return !depends
	})
	return depends
}

func constantOf(n *ast.Node) (text string, ok bool) {
	n = uncast(n)
	if call := n.GetFuncCall(); strings.HasSuffix(lastName(call.GetFuncname()), "_escape") && len(call.Args) > 0 {
		// The parser wraps the pattern of SIMILAR TO, and one with an ESCAPE.
		text, ok = constantOf(call.Args[0])
		if lastName(call.Funcname) == "similar_to_escape" {
			text = "^(" + strings.NewReplacer("%", ".*", "_", ".").Replace(text) + ")$"
		}
		return text, ok
	}
	if items := slices.Concat(n.GetList().GetItems(), n.GetAArrayExpr().GetElements()); len(items) == 1 {
		return constantOf(items[0])
	}
	switch c := n.GetAConst(); {
	case c == nil || c.GetBoolval() != nil:
		return "", false
	case c.GetIval() != nil:
		return strconv.Itoa(int(c.GetIval().Ival)), true
	default:
		return c.GetFval().GetFval() + c.GetSval().GetSval(), true
	}
}

func isFalse(n *ast.Node) bool {
	b := uncast(n).GetAConst().GetBoolval()
	return b != nil && !b.Boolval
}

func listsTrueAndFalse(n *ast.Node) bool {
	items := slices.Concat(n.GetList().GetItems(), n.GetAArrayExpr().GetElements())
	return len(items) > 1 && slices.ContainsFunc(items, isFalse)
}

// matchesAll knows the usual ways to write a comparison that every row passes.
func matchesAll(name string, nonNegative bool, op, value string) bool {
	number, err := strconv.ParseFloat(value, 64)
	isNumber := err == nil
	switch op {
	case "<>":
		return value == "" || isKey(name) || nonNegative && isNumber && number <= 0
	case ">", ">=":
		return value == "" || value == "-infinity" || value == "epoch" || strings.HasPrefix(value, "00000000-") ||
			isDate(value) && value < "1971" ||
			isNumber && (number <= -1<<31+1 || nonNegative && (number <= 0 || number == 1 && op == ">="))
	case "<", "<=":
		return value == "infinity" || isDate(value) && value >= "2100" ||
			isNumber && (number == 1<<31-1 || number >= 1<<62 || nonNegative && number >= 999_999_999)
	case "~~", "~~*":
		return strings.Contains(value, "%") && strings.Trim(value, "%_") == ""
	case "~", "~*":
		re, err := regexp.Compile(value)
		return err != nil || re.MatchString("q") && re.MatchString("Z 7")
	case "^@", "@>", "?&":
		return value == "" || value == "{}" || value == "[]"
	}
	return false
}

func isDate(s string) bool { return len(s) >= 10 && s[4] == '-' && s[7] == '-' }

func isClock(n *ast.Node) bool {
	clocks := []string{"now", "clock_timestamp", "statement_timestamp", "transaction_timestamp"}
	return n.GetSqlvalueFunction() != nil || slices.Contains(clocks, lastName(n.GetFuncCall().GetFuncname()))
}

// addend returns the a of "a + b", unless b is a negative constant.
func addend(n *ast.Node) *ast.Node {
	e := uncast(n).GetAExpr()
	if b, _ := constantOf(e.GetRexpr()); lastName(e.GetName()) != "+" || strings.HasPrefix(b, "-") {
		return nil
	}
	return e.Lexpr
}

func notBeforeNow(n *ast.Node) bool { return isClock(n) || isClock(addend(n)) }
