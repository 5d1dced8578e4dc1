package database

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/sqlc-dev/oliphant/ast"
)

// A table is named as the SQL names it; the schema may be empty.
type table struct{ schema, name string }

func tableOf(r *ast.RangeVar) table { return table{r.GetSchemaname(), r.GetRelname()} }

// qualified assumes the default search path.
func (t table) qualified() string { return cmp.Or(t.schema, "public") + "." + t.name }

// An analysis collects the effects of SQL.
type analysis struct {
	effects []effect
	ctes    map[string]*ast.SelectStmt // of the current statement
	until   time.Time                  // the deadline, or zero for none
	bodies  int                        // how many function bodies enclose it

	variables []string // of the PL/pgSQL body that it is in, in lower case
}

func (a *analysis) add(class Class, what string) {
	a.effects = append(a.effects, effect{class: class, what: what})
}

func (a *analysis) addOn(class Class, verb string, r *ast.RangeVar, rows string, rec *record) {
	t := tableOf(r)
	what := verb + " " + strings.TrimPrefix(t.schema+"."+t.name, ".")
	a.effects = append(a.effects, effect{class: class, what: what, table: t, rows: rows, record: rec})
}

func (a *analysis) pastDeadline() bool { return !a.until.IsZero() && time.Now().After(a.until) }

func (a *analysis) source(sql string) {
	if a.pastDeadline() {
		a.add(Destructive, tooSlow)
		return
	}
	statements, err := parse(sql)
	if err != nil {
		a.add(Destructive, err.Error())
	}
	for _, s := range statements {
		a.ctes = map[string]*ast.SelectStmt{}
		if !walk(s.Stmt, a.visit) {
			a.add(Destructive, errNested.Error())
		}
	}
}

func (a *analysis) visit(node any) bool {
	if a.query(node) || a.write(node) || a.definition(node) {
		return true
	}
	kind := reflect.TypeOf(node).Elem().Name()
	switch statement, ok := strings.CutSuffix(kind, "Stmt"); {
	case strings.HasPrefix(kind, "Drop"):
		a.add(Destructive, "runs "+keywords(statement))
	case ok:
		a.add(Review, "runs "+keywords(statement))
	case len(a.effects) == 0: // otherwise a part of a statement that is already noted
		a.add(Review, "uses "+keywords(kind)+", which is not known to only read")
	}
	return true
}

// keywords turns a node's name, such as CreateRole, into CREATE ROLE.
func keywords(kind string) string {
	var b strings.Builder
	for i, r := range kind {
		if i > 0 && 'A' <= r && r <= 'Z' {
			b.WriteByte(' ')
		}
		b.WriteRune(r)
	}
	return strings.ToUpper(b.String())
}

// query handles the nodes that a read may be made of, and no others.
func (a *analysis) query(node any) bool {
	switch n := node.(type) {
	case *ast.SelectStmt:
		if n.IntoClause != nil {
			a.add(Review, "creates the table "+n.IntoClause.Rel.Relname+" from a query")
		}
		if len(n.LockingClause) > 0 {
			a.add(Review, "locks rows")
		}
	case *ast.WithClause:
		a.noteCTEs(n)
	case *ast.CopyStmt:
		switch {
		case n.IsProgram:
			a.add(Destructive, "runs a program on the server")
		case n.IsFrom:
			a.addOn(Review, "copies rows into", n.Relation, "new rows", &record{valuesUnknown: true})
		case n.Filename != "":
			a.add(Review, "writes a file on the server")
		}
	case *ast.FuncCall:
		a.call(names(n.Funcname))
	case *ast.ColumnRef:
		a.fields(n.Fields[1:])
	case *ast.A_Indirection:
		a.fields(n.Indirection)
	case *ast.A_Expr:
		a.operator(n.Name)
	case *ast.SubLink:
		a.operator(n.OperName)
	case *ast.SortBy:
		a.operator(n.UseOp)
	case *ast.RangeTableSample:
		method := names(n.Method)
		if !builtIn(method) || !slices.Contains([]string{"system", "bernoulli"}, lastName(n.Method)) {
			a.call(method)
		}
	case *ast.ExplainStmt, *ast.VariableShowStmt, *ast.DefElem,
		*ast.String, *ast.Integer, *ast.Float, *ast.Boolean, *ast.BitString, *ast.List,
		*ast.A_Const, *ast.A_Star, *ast.A_Indices, *ast.A_ArrayExpr, *ast.ParamRef, *ast.ResTarget, *ast.Alias,
		*ast.RangeVar, *ast.RangeSubselect, *ast.RangeFunction, *ast.RangeTableFunc, *ast.RangeTableFuncCol,
		*ast.JoinExpr, *ast.ColumnDef, *ast.CommonTableExpr, *ast.CTESearchClause, *ast.CTECycleClause,
		*ast.WindowDef, *ast.GroupingSet, *ast.GroupingFunc, *ast.TypeCast, *ast.TypeName, *ast.CollateClause,
		*ast.BoolExpr, *ast.NullTest, *ast.BooleanTest, *ast.CaseExpr, *ast.CaseWhen, *ast.CoalesceExpr,
		*ast.MinMaxExpr, *ast.RowExpr, *ast.NamedArgExpr, *ast.SQLValueFunction, *ast.XmlExpr, *ast.XmlSerialize,
		*ast.JsonFormat, *ast.JsonReturning, *ast.JsonValueExpr, *ast.JsonIsPredicate, *ast.JsonBehavior,
		*ast.JsonOutput, *ast.JsonArgument, *ast.JsonFuncExpr, *ast.JsonTablePathSpec, *ast.JsonTable,
		*ast.JsonTableColumn, *ast.JsonKeyValue, *ast.JsonParseExpr, *ast.JsonScalarExpr, *ast.JsonSerializeExpr,
		*ast.JsonObjectConstructor, *ast.JsonArrayConstructor, *ast.JsonArrayQueryConstructor,
		*ast.JsonAggConstructor, *ast.JsonObjectAgg, *ast.JsonArrayAgg:
	default:
		return false
	}
	return true
}

func (a *analysis) noteCTEs(with *ast.WithClause) {
	for _, n := range with.GetCtes() {
		cte := n.GetCommonTableExpr()
		a.ctes[cte.Ctename] = cte.Ctequery.GetSelectStmt()
	}
}

func (a *analysis) call(name []string) {
	last := name[len(name)-1]
	if builtIn(name) && isReadFunction(last) {
		return
	}
	calls := "calls " + strings.Join(name, ".") + ", which "
	if why := destroys(last); why != "" {
		a.add(Destructive, calls+why)
		return
	}
	a.add(Review, calls+"is not known to only read")
}

// fields catches (pid).pg_terminate_backend, which is a call spelt as a field.
func (a *analysis) fields(path []*ast.Node) {
	for _, part := range path {
		if name := part.GetString_().GetSval(); isActingFunction(name) || strings.HasPrefix(name, "dblink") {
			a.call([]string{name})
		}
	}
}

func (a *analysis) operator(name []*ast.Node) {
	if len(name) > 1 && !builtIn(names(name)) {
		a.add(Review, "uses the operator "+strings.Join(names(name), ".")+", which is not known to only read")
	}
}

// write handles the statements that change rows.
func (a *analysis) write(node any) bool {
	switch n := node.(type) {
	case *ast.InsertStmt:
		a.insert(n.Relation, n.Cols, valuesOf(n.SelectStmt.GetSelectStmt()))
		if set := n.OnConflictClause.GetTargetList(); len(set) > 0 {
			a.addOn(Review, setting(set), n.Relation, "rows that conflict with the new ones", assigned(set))
		}
	case *ast.UpdateStmt:
		a.noteCTEs(n.WithClause)
		a.change(setting(n.TargetList), n.Relation, assigned(n.TargetList), n.FromClause, n.WhereClause)
	case *ast.DeleteStmt:
		a.noteCTEs(n.WithClause)
		a.change("deletes from", n.Relation, nil, n.UsingClause, n.WhereClause)
	case *ast.MergeStmt:
		a.merge(n)
	case *ast.TruncateStmt:
		for _, r := range n.Relations {
			a.addOn(Destructive, "truncates", r.GetRangeVar(), everyRow, nil)
		}
		a.cascade(n.Behavior)
	default:
		return false
	}
	return true
}

const everyRow = "possibly every row"

func setting(targets []*ast.Node) string {
	return "sets " + strings.Join(columnNames(targets), ", ") + " in"
}

func (a *analysis) insert(r *ast.RangeVar, columns []*ast.Node, rows [][]*ast.Node) {
	a.addOn(Review, "inserts into", r, "new rows", inserted(columns, rows))
}

// change notes an update or deletion of the rows that meet all conditions.
func (a *analysis) change(verb string, r *ast.RangeVar, rec *record, from []*ast.Node, conditions ...*ast.Node) {
	if columns := a.filteredColumns(r, from, conditions); len(columns) > 0 {
		a.addOn(Review, verb, r, "rows chosen by "+strings.Join(columns, ", "), rec)
		return
	}
	a.addOn(Destructive, verb, r, everyRow, rec)
	a.effects[len(a.effects)-1].what += " with no effective filter"
}

func (a *analysis) merge(n *ast.MergeStmt) {
	a.noteCTEs(n.WithClause)
	a.addOn(Review, "merges into", n.Relation, "", nil)
	for _, clause := range n.MergeWhenClauses {
		when := clause.GetMergeWhenClause()
		from, conditions := []*ast.Node{n.SourceRelation}, []*ast.Node{n.JoinCondition, when.Condition}
		if when.MatchKind == ast.MergeMatchKind_MERGE_WHEN_NOT_MATCHED_BY_SOURCE {
			from, conditions = nil, conditions[1:] // an empty source leaves every row unmatched
		}
		switch when.CommandType {
		case ast.CmdType_CMD_INSERT:
			a.insert(n.Relation, when.TargetList, [][]*ast.Node{when.Values})
		case ast.CmdType_CMD_UPDATE:
			a.change(setting(when.TargetList), n.Relation, assigned(when.TargetList), from, conditions...)
		case ast.CmdType_CMD_DELETE:
			a.change("deletes from", n.Relation, nil, from, conditions...)
		}
	}
}
