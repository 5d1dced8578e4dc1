package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"ccp/pkg/testkit/standin"
	"ccp/pkg/testkit/testenv"
)

const supabasePolicy = `
[approvers]
dba = [%q]
cto = [%q]

[server.db]
preset = "supabase"
groups = { review = "dba", destructive = "cto" }

[server.db.database.projects.shop]
name = "Web shop"
environment = "production"
purpose = "customer orders"

[server.db.database.projects.memory]
environment = "production"
purpose = "what agents have learnt"
memory_tables = ["notes"]
`

const approverPassphrase = "a long enough passphrase\n"

// A supabase is the real MCP server behind ccp gate, over real PostgreSQL.
type supabase struct {
	*machine
	api     string
	sql     standin.Database
	reached atomic.Int64 // requests that got to a database
}

func newSupabase(t *testing.T) *supabase {
	t.Helper()
	s := &supabase{machine: newMachine(t, "node", "mcp-server-supabase")}
	url := testenv.Postgres(t)
	s.sql = func(ctx context.Context, sql string) (rows []map[string]string, err error) {
		conn, err := pgconn.Connect(ctx, url)
		if err != nil {
			return nil, err
		}
		defer func() { _ = conn.Close(ctx) }()
		results, err := conn.Exec(ctx, sql).ReadAll()
		if err != nil || len(results) == 0 {
			return nil, err
		}
		last := results[len(results)-1]
		for _, values := range last.Rows {
			row := map[string]string{}
			for i, field := range last.FieldDescriptions {
				row[field.Name] = string(values[i])
			}
			rows = append(rows, row)
		}
		return rows, nil
	}
	counted := func(ctx context.Context, sql string) ([]map[string]string, error) {
		s.reached.Add(1)
		return s.sql(ctx, sql)
	}
	api := httptest.NewServer(standin.Supabase("test-token", map[string]standin.Database{"shop": counted, "memory": counted, "payroll": counted}))
	t.Cleanup(api.Close)
	s.api = api.URL
	s.env = s.env.With("CCP_HOME="+s.path("ccp"), "SUPABASE_ACCESS_TOKEN=test-token")

	var keys []any
	for _, group := range []string{"dba", "cto"} {
		keys = append(keys, strings.TrimSpace(s.run(0, approverPassphrase, "ccp", "approval", "init", "--key", s.path(group))))
	}
	if err := os.MkdirAll(s.path("ccp"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(s.path("ccp"), "policy.toml"), fmt.Appendf(nil, supabasePolicy, keys...), 0o600); err != nil {
		t.Fatal(err)
	}
	return s
}

func (s *supabase) connect(flags ...string) *mcp.ClientSession {
	s.t.Helper()
	cmd, err := s.env.Command(context.WithoutCancel(s.t.Context()), append([]string{
		"ccp", "gate", "db", "--", "mcp-server-supabase", "--api-url", s.api, "--content-api-url", s.api,
		"--features", "account,database,branching",
	}, flags...)...)
	if err != nil {
		s.t.Fatal(err)
	}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).Connect(s.t.Context(), &mcp.CommandTransport{Command: cmd}, nil)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _ = session.Close() })
	return session
}

// call wants a call to reach a database or not, and its result to hold some
// text. It returns the whole result as JSON.
func (s *supabase) call(session *mcp.ClientSession, tool string, args map[string]string, reaches bool, want string) string {
	s.t.Helper()
	before := s.reached.Load()
	result, err := session.CallTool(s.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: args})
	if err != nil {
		s.t.Fatalf("%s %v: %v", tool, args, err)
	}
	encoded, _ := json.Marshal(result)
	// Encoding it again escapes these, which would add to its size.
	text := strings.NewReplacer(`\u003c`, "<", `\u003e`, ">").Replace(string(encoded))
	if reached := s.reached.Load() > before; reached != reaches || !reaches && !result.IsError || !strings.Contains(text, want) {
		s.t.Fatalf("%s %v: reached the database: %v; want %v and %q in\n%.2000s", tool, args, reached, reaches, want, text)
	}
	return text
}

// holds wants the database itself to give a value.
func (s *supabase) holds(expression, want string) {
	s.t.Helper()
	if rows, err := s.sql(s.t.Context(), "select ("+expression+") as v"); err != nil || rows[0]["v"] != want {
		s.t.Fatalf("%s: got %v (%v), want %q", expression, rows, err, want)
	}
}

// grant signs the request that a refusal names, and returns what was shown.
func (s *supabase) grant(exit int, group, refusal string) string {
	s.t.Helper()
	_, id, _ := strings.Cut(refusal, "ccp approval grant ")
	id = id[:max(strings.IndexAny(id, ` '".\`), 0)]
	return s.run(exit, approverPassphrase, "ccp", "approval", "grant", id, "--key", s.path(group))
}

func inProject(project, sql string) map[string]string {
	return map[string]string{"project_id": project, "query": sql}
}

func TestSupabaseBehindTheGate(t *testing.T) {
	s := newSupabase(t)
	if _, err := s.sql(t.Context(), `
		create table orders (id int, status text);
		insert into orders values (1, 'open'), (2, 'open');
		create table notes (claim text, source text, owner text, observed_at date, effective_at date, verification_status text, sensitivity text)`); err != nil {
		t.Fatal(err)
	}
	db := s.connect()

	t.Log("reads pass")
	s.call(db, "execute_sql", inProject("shop", "select status || count(*) as n from orders group by status"), true, "open2")

	t.Log("a write waits for the review group, and runs once")
	update := inProject("shop", "update orders set status = 'paid' where id = 1")
	refusal := s.call(db, "execute_sql", update, false, "dba")
	s.holds("select status from orders where id = 1", "open")
	shown := s.grant(0, "dba", refusal)
	for _, fact := range []string{"shop (Web shop)", "production", "customer orders", "public.orders", "rows chosen by id", "caller identity", "sets status"} {
		if !strings.Contains(shown, fact) {
			t.Errorf("the approver was not shown %q:\n%s", fact, shown)
		}
	}
	s.call(db, "execute_sql", update, true, "")
	s.holds("select status from orders where id = 1", "paid")
	s.call(db, "execute_sql", update, false, "dba")

	t.Log("a DROP waits for the destructive group")
	drop := map[string]string{"project_id": "shop", "name": "tidy", "query": "drop table orders"}
	refusal = s.call(db, "apply_migration", drop, false, "cto")
	s.grant(7, "dba", refusal)
	s.call(db, "apply_migration", drop, false, "cto")
	s.holds("to_regclass('orders')", "orders")
	s.grant(0, "cto", refusal)
	s.call(db, "apply_migration", drop, true, "success")
	s.holds("to_regclass('orders')", "")

	t.Log("other projects are refused")
	s.call(db, "execute_sql", inProject("payroll", "select 1"), false, "not listed")
	s.call(db, "reset_branch", map[string]string{"branch_id": "b", "project_id": "shop"}, false, "not listed")
	query := map[string]string{"query": "select 'sco' || 'ped' as v"}
	s.call(s.connect("--project-ref", "shop"), "execute_sql", query, true, "scoped")
	payroll := s.connect("--project-ref", "payroll")
	s.call(payroll, "execute_sql", query, false, "not listed")
	s.call(payroll, "execute_sql", inProject("shop", "select 1"), false, "different projects")

	t.Log("a memory project takes only whole records, in its own tables")
	s.call(db, "execute_sql", inProject("memory", "create table customers (id int)"), false, "only to notes")
	s.call(db, "execute_sql", inProject("memory", "insert into notes (claim) values ('c')"), false, "needs source")
	note := inProject("memory", `insert into notes (claim, source, owner, observed_at, effective_at, verification_status, sensitivity)
		values ('c', 's', 'o', now(), now(), 'verified', 'low')`)
	s.grant(0, "dba", s.call(db, "execute_sql", note, false, "dba"))
	s.call(db, "execute_sql", note, true, "")
	s.holds("select count(*) from notes", "1")

	t.Log("results are bounded and masked")
	if big := s.call(db, "execute_sql", inProject("shop", "select repeat('x', 1000) from generate_series(1, 2000)"), true, "xxx"); len(big) > 262144 {
		t.Errorf("a result of %d bytes got through", len(big))
	}
	const serviceKey = "eyJhbGciOiJIUzI1NiJ9.eyJyb2xlIjoic2VydmljZV9yb2xlIn0.c2VjcmV0"
	secrets := "select '" + serviceKey + "' a, 'sb_secret_hunter2hunter2' b, 'postgres://app:hunter2@db.example/app' c, 'sb_publishable_0123456789' d"
	if got := s.call(db, "execute_sql", inProject("shop", secrets), true, "sb_publishable_0123456789"); strings.Contains(got, "hunter2") || strings.Contains(got, "c2VjcmV0") {
		t.Errorf("a secret got through: %s", got)
	}
	if got := s.call(db, "execute_sql", inProject("shop", "select 'postgres://app:hunter2@db.example/app'::int"), true, "invalid input"); strings.Contains(got, "hunter2") {
		t.Errorf("a secret got through in an error: %s", got)
	}
}
