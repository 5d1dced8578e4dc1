package database

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	pg "github.com/sqlc-dev/oliphant"
	"github.com/sqlc-dev/oliphant/ast"
)

// definition handles the other statements whose kind alone does not say what they do.
func (a *analysis) definition(node any) bool {
	switch n := node.(type) {
	case *ast.DoStmt:
		a.add(Destructive, "runs a DO block, which cannot be analysed")
	case *ast.CallStmt:
		a.add(Destructive, "calls a procedure, which cannot be analysed")
	case *ast.ExecuteStmt:
		a.add(Destructive, "executes a prepared statement, which cannot be analysed")
	case *ast.LoadStmt:
		a.add(Destructive, "loads a library, which cannot be analysed")
	case *ast.VariableSetStmt:
		switch strings.ToLower(n.Name) {
		case "standard_conforming_strings", "backslash_quote", "client_encoding":
			a.add(Destructive, "sets "+n.Name+", which changes how later SQL is read")
		default:
			a.add(Review, "changes a setting")
		}
	case *ast.TransactionStmt:
		a.effects = append(a.effects, effect{class: Review, what: "controls a transaction", transaction: true})
	case *ast.DropStmt:
		a.drop(n)
	case *ast.CreateStmt:
		a.addOn(Review, "creates the table", n.Relation, "", nil)
		a.inherit(n.InhRelations)
	case *ast.IndexStmt:
		a.addOn(Review, "creates an index on", n.Relation, "", nil)
	case *ast.CreatePolicyStmt:
		a.addOn(Review, "creates a row-level policy on", n.Table, "", nil)
	case *ast.AlterPolicyStmt:
		a.addOn(Review, "changes a row-level policy on", n.Table, "", nil)
	case *ast.AlterTableStmt:
		for _, cmd := range n.Cmds {
			a.alter(n.Relation, cmd.GetAlterTableCmd())
		}
	case *ast.AlterDomainStmt:
		if n.Subtype != "X" {
			return false
		}
		a.add(Destructive, "drops the constraint "+n.Name+" of a domain")
	case *ast.CreateFunctionStmt:
		a.function(n)
	default:
		return false
	}
	return true
}

func (a *analysis) inherit(parents []*ast.Node) {
	for _, parent := range parents {
		a.addOn(Review, "adds a child table to", parent.GetRangeVar(), "", nil)
	}
}

func (a *analysis) cascade(behavior ast.DropBehavior) {
	if behavior == ast.DropBehavior_DROP_CASCADE {
		a.add(Destructive, "cascades to whatever depends on that")
	}
}

func (a *analysis) drop(n *ast.DropStmt) {
	for _, object := range n.Objects {
		name := names(object.GetList().GetItems())
		switch n.RemoveType {
		case ast.ObjectType_OBJECT_TABLE:
			a.addOn(Destructive, "drops the table", relation(name), everyRow, nil)
		case ast.ObjectType_OBJECT_POLICY:
			a.addOn(Destructive, "drops a row-level policy on", relation(name[:len(name)-1]), "", nil)
		default:
			kind := strings.TrimPrefix(ast.ObjectType_name[int32(n.RemoveType)], "OBJECT_")
			named := strings.Join(name, ".") + object.GetString_().GetSval() +
				lastName(object.GetObjectWithArgs().GetObjname())
			a.add(Destructive, strings.TrimSpace("runs DROP "+strings.ReplaceAll(kind, "_", " ")+" "+named))
		}
	}
	a.cascade(n.Behavior)
}

// relation returns the table that a dotted name stands for.
func relation(name []string) *ast.RangeVar {
	r := &ast.RangeVar{Relname: name[len(name)-1]}
	if len(name) > 1 {
		r.Schemaname = name[len(name)-2]
	}
	return r
}

func (a *analysis) alter(r *ast.RangeVar, cmd *ast.AlterTableCmd) {
	blanked := &record{blank: []string{cmd.Name}}
	switch cmd.Subtype {
	case ast.AlterTableType_AT_DropColumn:
		a.addOn(Destructive, "drops the column "+cmd.Name+" of", r, everyRow, blanked)
	case ast.AlterTableType_AT_DropConstraint:
		a.addOn(Destructive, "drops the constraint "+cmd.Name+" of", r, "", nil)
	case ast.AlterTableType_AT_AlterColumnType:
		using := cmd.Def.GetColumnDef().GetRawDefault()
		if using != nil && lastName(uncast(using).GetColumnRef().GetFields()) != cmd.Name {
			a.addOn(Destructive, "rewrites the column "+cmd.Name+" of", r, everyRow, blanked)
			break
		}
		a.addOn(Review, "changes the type of "+cmd.Name+" in", r, everyRow, nil)
	case ast.AlterTableType_AT_AttachPartition, ast.AlterTableType_AT_DetachPartition, ast.AlterTableType_AT_AddInherit:
		a.add(Review, "moves a table into or out of another")
		fallthrough
	default:
		a.addOn(Review, "alters", r, "", nil)
	}
	a.cascade(cmd.Behavior)
}

// function looks into a new function's body, since a later call to it is only
// Review. The walk reaches a BEGIN ATOMIC body by itself.
func (a *analysis) function(n *ast.CreateFunctionStmt) {
	a.add(Review, "creates the function "+strings.Join(names(n.Funcname), "."))
	var language, body string
	for _, option := range n.Options {
		switch def := option.GetDefElem(); def.Defname {
		case "language":
			language = def.Arg.GetString_().GetSval()
		case "as":
			body = lastName(def.Arg.GetList().GetItems())
		}
	}
	inner := analysis{until: a.until, bodies: a.bodies + 1}
	switch {
	case n.SqlBody != nil && body == "":
	case a.pastDeadline():
		inner.add(Destructive, tooSlow)
	case a.bodies > 1:
		inner.add(Destructive, errNested.Error())
	case language == "sql":
		inner.source(body)
	case language == "plpgsql":
		if err := inner.plpgsql(n, body); err != nil {
			inner.add(Destructive, fmt.Sprintf("cannot be parsed: %.120s", err.Error()))
		}
	default:
		inner.add(Destructive, "cannot be analysed")
	}
	for _, e := range inner.effects {
		e.what = "creates a function that " + e.what
		a.effects = append(a.effects, e)
	}
}

func (a *analysis) plpgsql(n *ast.CreateFunctionStmt, body string) error {
	r, err := scanRoutine(body)
	if err != nil {
		return err
	}
	function := &ast.Node{Node: &ast.Node_CreateFunctionStmt{CreateFunctionStmt: r.definition(n)}}
	text, err := pg.Deparse(&ast.ParseResult{Stmts: []*ast.RawStmt{{Stmt: function}}})
	if err != nil {
		return err
	}
	if text, err = pg.ParsePlPgSqlToJSON(text); err != nil {
		return err
	}
	var tree any
	// Like libpg_query, the parser closes each of a trigger's variables twice.
	if err := json.Unmarshal([]byte(strings.ReplaceAll(text, ",{}}", ",{} ")), &tree); err != nil {
		return err
	}
	a.variables = r.variables
	a.plpgsqlNode(tree)
	return nil
}

func (a *analysis) plpgsqlNode(node any) {
	switch n := node.(type) {
	case []any:
		for _, item := range n {
			a.plpgsqlNode(item)
		}
	case map[string]any:
		if query, ok := n["query"].(string); ok {
			if strings.Contains(query, standInPrefix) { // SQL was taken for a declaration, so some of it is gone
				a.add(Destructive, "cannot be analysed")
			}
			a.source(asStatement(query, n["parseMode"]))
		}
		for _, key := range slices.Sorted(maps.Keys(n)) {
			if key == "dynquery" || strings.HasPrefix(key, "PLpgSQL_stmt_dyn") {
				a.add(Destructive, "runs SQL that is given as text")
			}
			a.plpgsqlNode(n[key])
		}
	}
}

// asStatement makes SQL of a PL/pgSQL fragment, by PostgreSQL's RawParseMode.
func asStatement(query string, mode any) string {
	switch mode {
	case nil, 0.0:
		return query
	case 2.0: // an expression
		return "SELECT " + query
	}
	target, value, _ := strings.Cut(query, "=")
	return "SELECT " + strings.TrimSuffix(target, ":") + "," + value
}
