package program

import "strings"

const databaseClients = "psql pgcli mysql mariadb mycli sqlite3 sqlite litecli duckdb sqlcmd sqlplus usql cqlsh " +
	"clickhouse clickhouse-client cockroach mongo mongosh redis-cli valkey-cli keydb-cli bq snowsql snow trino " +
	"spark-sql hive beeline influx cypher-shell turso wrangler supabase prisma heroku osql isql mysqlsh mssql-cli"

// database takes in what a database's client is told to run. Any argument may be a statement.
func (c call) database() {
	c.unfamiliar(c.args)
	all := strings.ToLower(strings.Join(c.args, " ") + c.Input)
	file, _ := shift(parse(c.args, "").operands)
	if file != ":memory:" || strings.Contains(all, "attach") || strings.Contains(all, ".open") {
		c.queries(c.args)
	}
}

func (c call) queries(args []string) {
	c.query(c.Input)
	for _, arg := range args {
		if name, value, ok := strings.Cut(arg, "="); ok && strings.HasPrefix(name, "--") {
			arg = value
		} else if len(arg) > 2 && in("-c -e -q -Q", arg[:2]) {
			arg = arg[2:]
		}
		c.query(arg)
		c.query(c.written[c.fileKey(Absolute(c.Dir, arg))])
	}
}

func (t *Tracer) query(text string) {
	if t.Spend(len(text) / 64) {
		t.Queries = append(t.Queries, statements(text)...)
	}
}

// statements splits SQL at its semicolons. Each statement is in lower case with single spaces, and
// has no comment and nothing between its single quotes.
func statements(text string) []string {
	var list []string
	var current strings.Builder
	for text += ";"; text != ""; {
		switch {
		case strings.HasPrefix(text, "--"), text[0] == '\\': // a comment, or a command of psql's own
			_, text, _ = strings.Cut(text, "\n")
			current.WriteByte(' ')
		case strings.HasPrefix(text, "/*"):
			_, text, _ = strings.Cut(text, "*/")
			current.WriteByte(' ')
		case text[0] == '\'':
			_, text, _ = strings.Cut(text[1:], "'")
			current.WriteString("''")
		case text[0] != ';':
			current.WriteByte(text[0])
			text = text[1:]
			continue
		}
		if text == "" || text[0] == ';' {
			if words := strings.Fields(current.String()); len(words) > 0 {
				list = append(list, strings.ToLower(strings.Join(words, " ")))
			}
			current.Reset()
			text = strings.TrimPrefix(text, ";")
		}
	}
	return list
}
