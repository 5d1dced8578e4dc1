package database

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sqlc-dev/oliphant/ast"
)

// filteredColumns returns the target's columns by which the conditions, taken
// together, choose rows. It returns none unless it recognises a filter that
// spares some rows, so a form it does not know counts as no filter.
func (a *analysis) filteredColumns(target *ast.RangeVar, from, conditions []*ast.Node) []string {
	budget := 1000
	s := scope{
		table: target.Relname, rows: []string{aliasOf(target)}, ctes: maps.Clone(a.ctes), budget: &budget,
		variables: a.variables,
	}
	var columns []string
	for _, t := range s.filter(from, conditions...) {
		columns = append(columns, t.column)
	}
	if budget < 0 {
		return nil
	}
	slices.Sort(columns)
	return slices.Compact(columns)
}

func aliasOf(r *ast.RangeVar) string { return cmp.Or(r.Alias.GetAliasname(), r.Relname) }

// A scope tells the target's columns from others.
type scope struct {
	table  string
	rows   []string // names for the row at hand
	copies []string // names under which all the target's rows appear again
	shared bool     // an unqualified column may be another table's
	ctes   map[string]*ast.SelectStmt
	budget *int // subqueries left to look into; CTEs can refer to each other without end

	variables []string // unqualified names that are not columns
}

// filter returns the tests that narrow the target when it is joined with from.
func (s scope) filter(from []*ast.Node, conditions ...*ast.Node) []test {
	s.shared = s.shared || len(from) > 0
	s.copies = slices.Concat(s.copies, s.copiesIn(from...))
	conditions = slices.Concat(conditions, joinConditions(from...))
	for _, condition := range conditions {
		s.link(condition)
	}
	return s.all(conditions, false)
}

func joinConditions(from ...*ast.Node) (conditions []*ast.Node) {
	for _, item := range from {
		if join := item.GetJoinExpr(); join.GetJointype() == ast.JoinType_JOIN_INNER {
			conditions = append(append(conditions, join.Quals), joinConditions(join.Larg, join.Rarg)...)
		}
	}
	return conditions
}

// link follows "t.id = copy.id", after which a test of the copy tests the target.
func (s *scope) link(condition *ast.Node) {
	if and := condition.GetBoolExpr(); and.GetBoolop() == ast.BoolExprType_AND_EXPR {
		for _, arg := range and.Args {
			s.link(arg)
		}
	}
	if e := condition.GetAExpr(); e.GetKind() == ast.A_Expr_Kind_AEXPR_OP && lastName(e.Name) == "=" {
		l, r := columnOf(e.Lexpr.GetColumnRef()), columnOf(e.Rexpr.GetColumnRef())
		if slices.Contains(s.rows, r.owner) {
			l, r = r, l
		}
		if l.name == r.name && slices.Contains(s.rows, l.owner) && slices.Contains(s.copies, r.owner) {
			s.rows = append(slices.Clip(s.rows), r.owner)
		}
	}
}

func (s scope) copiesIn(from ...*ast.Node) (aliases []string) {
	for _, item := range from {
		if r := item.GetRangeVar(); r != nil && (r.Relname == s.table || s.cteYieldsEveryRow(r.Relname)) {
			aliases = append(aliases, aliasOf(r))
		}
		if sub := item.GetRangeSubselect(); sub != nil && s.yieldsEveryRow(sub.Subquery.GetSelectStmt()) {
			aliases = append(aliases, sub.Alias.GetAliasname())
		}
		if join := item.GetJoinExpr(); join != nil {
			aliases = append(aliases, s.copiesIn(join.Larg, join.Rarg)...)
		}
	}
	return aliases
}

func (s scope) cteYieldsEveryRow(name string) bool {
	query := s.ctes[name]
	delete(s.ctes, name) // it may be recursive
	defer func() { s.ctes[name] = query }()
	return s.yieldsEveryRow(query)
}

// yieldsEveryRow reports whether a query may yield every row of the target.
func (s scope) yieldsEveryRow(q *ast.SelectStmt) bool {
	if q == nil || q.HavingClause != nil || q.LimitCount != nil && !uncast(q.LimitCount).GetAConst().GetIsnull() {
		return false
	}
	*s.budget--
	if *s.budget < 0 {
		return true
	}
	for _, n := range q.WithClause.GetCtes() {
		s.ctes[n.GetCommonTableExpr().Ctename] = n.GetCommonTableExpr().Ctequery.GetSelectStmt()
	}
	if q.Larg != nil {
		return s.yieldsEveryRow(q.Larg) || q.Op == ast.SetOperation_SETOP_UNION && s.yieldsEveryRow(q.Rarg)
	}
	s.rows, s.copies, s.shared = s.copiesIn(q.FromClause...), nil, false
	return len(s.rows) > 0 && len(s.all(append(joinConditions(q.FromClause...), q.WhereClause), false)) == 0
}

// narrows returns the tests by which a condition, or its negation, spares rows.
func (s scope) narrows(n *ast.Node, negated bool) []test {
	switch e := uncast(n).GetNode().(type) {
	case *ast.Node_BoolExpr:
		switch op := e.BoolExpr.Boolop; {
		case op == ast.BoolExprType_NOT_EXPR:
			return s.narrows(e.BoolExpr.Args[0], !negated)
		case (op == ast.BoolExprType_AND_EXPR) != negated:
			return s.all(e.BoolExpr.Args, negated)
		}
		return s.either(e.BoolExpr.Args, negated)
	case *ast.Node_BooleanTest:
		switch e.BooleanTest.Booltesttype {
		case ast.BoolTestType_IS_TRUE, ast.BoolTestType_IS_NOT_FALSE:
			return s.narrows(e.BooleanTest.Arg, negated)
		case ast.BoolTestType_IS_FALSE, ast.BoolTestType_IS_NOT_TRUE:
			return s.narrows(e.BooleanTest.Arg, !negated)
		}
	case *ast.Node_NullTest:
		if (e.NullTest.Nulltesttype == ast.NullTestType_IS_NULL) != negated {
			return s.compare(e.NullTest.Arg, "null", nil)
		}
		// IS NOT NULL holds for every row of most columns.
		if isOptional(columnOf(e.NullTest.Arg.GetColumnRef()).name) {
			return s.compare(e.NullTest.Arg, "set", nil)
		}
	case *ast.Node_AExpr:
		return s.expression(e.AExpr, negated)
	case *ast.Node_SubLink:
		return s.subquery(e.SubLink, negated)
	case *ast.Node_FuncCall:
		if args := e.FuncCall.Args; lastName(e.FuncCall.Funcname) == "starts_with" && len(args) == 2 {
			return s.compare(args[0], negate("^@", negated), args[1])
		}
	case *ast.Node_ColumnRef, *ast.Node_CoalesceExpr:
		return s.compare(n, negate("=", negated), nil)
	}
	return nil
}

func (s scope) all(conditions []*ast.Node, negated bool) (tests []test) {
	for _, condition := range conditions {
		tests = append(tests, s.narrows(condition, negated)...)
	}
	return tests
}

// either returns the tests of an OR. It spares rows only if each arm does, and no two arms
// together cover every value of a column.
func (s scope) either(arms []*ast.Node, negated bool) (tests []test) {
	for _, arm := range arms {
		more := s.narrows(arm, negated)
		if len(more) == 0 {
			return nil
		}
		for _, t := range more {
			if slices.ContainsFunc(tests, t.coversAllWith) {
				return nil
			}
		}
		for _, t := range more {
			if !slices.Contains(tests, t) {
				tests = append(tests, t)
			}
		}
	}
	return tests
}

func (s scope) subquery(link *ast.SubLink, negated bool) []test {
	q := link.Subselect.GetSelectStmt()
	switch link.SubLinkType {
	case ast.SubLinkType_EXISTS_SUBLINK:
		if q.GroupClause == nil && slices.ContainsFunc(q.TargetList, isCall) {
			return nil // an aggregate yields a row whatever the filter
		}
		s.shared = true
		tests := s.filter(q.FromClause, q.WhereClause)
		for i := range tests {
			tests[i] = test{column: tests[i].column, op: negate("=", negated)}
		}
		return tests
	case ast.SubLinkType_ANY_SUBLINK, ast.SubLinkType_ALL_SUBLINK:
		op := negate(cmp.Or(lastName(link.OperName), "="), negated)
		if s.yieldsEveryRow(q) && !slices.ContainsFunc(q.TargetList, isExtreme) {
			return nil
		}
		if len(q.FromClause) == 0 { // as in "id IN (SELECT id)"
			values := &ast.List{Items: slices.Concat(q.TargetList, q.ValuesLists)}
			return s.compare(link.Testexpr, op, &ast.Node{Node: &ast.Node_List{List: values}})
		}
		tests := s.compare(link.Testexpr, op, nil)
		if len(tests) > 0 && !s.selectsOuterColumn(q, tests[0].column) {
			return tests
		}
	}
	return nil
}

// selectsOuterColumn reports whether a subquery selects the outer row's own column.
func (s scope) selectsOuterColumn(q *ast.SelectStmt, name string) bool {
	namesRow := func(alias string) bool { return slices.Contains(s.rows, alias) }
	if slices.ContainsFunc(s.copiesIn(q.FromClause...), namesRow) {
		return false // the subquery's own table hides the outer one
	}
	return slices.ContainsFunc(q.TargetList, func(target *ast.Node) bool {
		c := columnOf(target.GetResTarget().GetVal().GetColumnRef())
		return c.name == name && slices.Contains(s.rows, c.owner)
	})
}

func isCall(target *ast.Node) bool { return target.GetResTarget().GetVal().GetFuncCall() != nil }

func isExtreme(target *ast.Node) bool {
	name := lastName(target.GetResTarget().GetVal().GetFuncCall().GetFuncname())
	return name == "min" || name == "max"
}
