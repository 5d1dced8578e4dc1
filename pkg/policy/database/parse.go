package database

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	pg "github.com/sqlc-dev/oliphant"
	"github.com/sqlc-dev/oliphant/ast"
)

// maxSQL is the size in bytes of the longest SQL that Classify parses.
const maxSQL = 1 << 20

const (
	maxNesting = 64 // brackets, or prefix operators in a row
	// The parser tries two readings of what follows "((", and of the arguments
	// of three functions, so each of these around another doubles its work.
	maxDoubling  = 10
	maxTreeDepth = 10_000
	// maxWork bounds the tokens that the parser reads, each as often as it may.
	// Nothing can interrupt it, so this is what ends a parse that is given up on.
	maxWork = 2 << 20
)

var errNested = errors.New("is nested too deeply to parse")

// parse returns at least one statement, or an error that completes "it ...".
func parse(sql string) ([]*ast.RawStmt, error) {
	if err := checkLimits(sql); err != nil {
		return nil, err
	}
	tree, err := pg.Parse(sql)
	if err != nil {
		return nil, fmt.Errorf("cannot be parsed: %.120s", err.Error())
	}
	if len(tree.Stmts) == 0 {
		return nil, errors.New("holds no statement")
	}
	return tree.Stmts, nil
}

func checkLimits(sql string) error {
	switch {
	case len(sql) > maxSQL:
		return errors.New("is longer than 1 MiB")
	case strings.Contains(sql, "\x00"): // the parser would silently stop there
		return errors.New("holds a NUL byte")
	case !utf8.ValidString(sql):
		return errors.New("is not UTF-8")
	case surelyCheap(sql):
		return nil
	}
	scan, err := pg.Scan(sql)
	if err != nil {
		return fmt.Errorf("cannot be parsed: %.120s", err.Error())
	}
	return checkNesting(scan.Tokens)
}

// surelyCheap reports whether SQL is within the limits by a rough count, to which text in
// strings and comments can only add. It avoids the scanner, whose first use is slow.
func surelyCheap(sql string) bool {
	if len(sql) > 8<<10 || strings.Count(sql, "(") > maxNesting {
		return false
	}
	lower := strings.ToLower(sql)
	doubled := strings.Count(lower, "substring") + strings.Count(lower, "overlay") + strings.Count(lower, "json_object")
	for rest, found := sql, true; found; {
		_, rest, found = strings.Cut(rest, "(")
		next := strings.TrimLeft(rest, " \t\r\n\f\v")
		if strings.HasPrefix(next, "(") || strings.HasPrefix(next, "--") || strings.HasPrefix(next, "/*") {
			doubled++
		}
	}
	return doubled <= maxDoubling && len(sql)<<doubled <= maxWork
}

var (
	doubling  = []ast.Token{'(', ast.Token_SUBSTRING, ast.Token_OVERLAY, ast.Token_JSON_OBJECT}
	operators = []ast.Token{
		'=', '<', '>', '+', '-', '*', '/', '%', '^',
		ast.Token_Op, ast.Token_LESS_EQUALS, ast.Token_GREATER_EQUALS, ast.Token_NOT_EQUALS,
	}
)

// A bracket is an open parenthesis or square bracket.
type bracket struct {
	doublings int // how many enclosing constructs would double the parser's work if they held a query
	rereads   int // how many of those are known to hold one
}

func checkNesting(tokens []*ast.ScanToken) error {
	var (
		open     = []bracket{{}}
		work     int
		prefixes int // in a row
		chained  int // as in "a = NOT b = NOT c", which nests without brackets
		previous ast.Token
	)
	for _, t := range tokens {
		in, run := open[len(open)-1], 0
		switch t.Token {
		case ast.Token_SQL_COMMENT, ast.Token_C_COMMENT:
			continue
		case '(', '[':
			if t.Token == '(' && slices.Contains(doubling, previous) {
				in.doublings++
				if previous != '(' {
					in.rereads = in.doublings
				}
			}
			open = append(open, in)
		case ')', ']':
			open = open[:max(len(open)-1, 1)]
		case ast.Token_SELECT, ast.Token_VALUES, ast.Token_WITH, ast.Token_TABLE,
			ast.Token_SUBSTRING, ast.Token_OVERLAY, ast.Token_JSON_OBJECT:
			if in.doublings > maxDoubling {
				return errNested
			}
			open[len(open)-1].rereads = in.doublings
		case '+', '-', ast.Token_Op, ast.Token_NOT, ast.Token_CASE:
			run = prefixes + 1
			if t.Token == ast.Token_NOT && slices.Contains(operators, previous) {
				chained++
			}
		}
		previous, prefixes = t.Token, run
		work += 1<<in.rereads + in.doublings
		if work > maxWork || len(open)-1 > maxNesting || prefixes > maxNesting || chained > maxTreeDepth {
			return errNested
		}
	}
	return nil
}

// walk calls visit for each node of a tree, parents first, and skips what is
// below a node for which visit returns false. It returns false if the tree is
// too deep to finish. Package reflect starts much faster than protoreflect.
func walk(tree any, visit func(node any) bool) bool {
	return walkValue(reflect.ValueOf(tree), visit, maxTreeDepth)
}

func walkValue(v reflect.Value, visit func(any) bool, depth int) bool {
	if v.Kind() == reflect.Slice {
		for i := range v.Len() {
			if !walkValue(v.Index(i), visit, depth) {
				return false
			}
		}
		return true
	}
	if v.Kind() != reflect.Pointer || v.IsNil() {
		return true
	}
	if depth == 0 {
		return false
	}
	switch node := v.Interface().(type) {
	case *ast.Node:
		return node.Node == nil || walkValue(reflect.ValueOf(node.Node).Elem().Field(0), visit, depth)
	case *ast.MultiAssignRef:
		if node.Colno > 1 { // the columns of SET (a, b) = ... share one source
			return true
		}
	}
	if !visit(v.Interface()) {
		return true
	}
	v = v.Elem()
	for i := range v.NumField() {
		if field := v.Field(i); field.CanInterface() && !walkValue(field, visit, depth-1) {
			return false
		}
	}
	return true
}

// names returns the parts of a dotted name, with "" for a star or a subscript.
func names(parts []*ast.Node) []string {
	out := make([]string, len(parts))
	for i, part := range parts {
		out[i] = part.GetString_().GetSval()
	}
	return out
}

func lastName(parts []*ast.Node) string {
	if len(parts) == 0 {
		return ""
	}
	return parts[len(parts)-1].GetString_().GetSval()
}

func uncast(n *ast.Node) *ast.Node {
	for n.GetTypeCast() != nil {
		n = n.GetTypeCast().Arg
	}
	return n
}
