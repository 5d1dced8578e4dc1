package database

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"ccp/pkg/testkit/testenv"
)

func settings() *Settings {
	return Merge(&Settings{
		SQLArgs: map[string]string{"run-sql": "query"}, ReadTools: []string{"list"}, AccountTools: []string{"docs"},
		ProjectArg: "project", ProjectArgs: map[string]string{"reset": "branch"},
		ProjectFlag: "--ref", ProjectParam: "ref",
	}, &Settings{Projects: map[string]Project{
		"app": {Name: "Shop", Environment: "production", Purpose: "orders", Role: "postgres"},
		"mem": {Environment: "production", Purpose: "memory", MemoryTables: []string{"notes", "agent.lessons"}},
	}})
}

func inspectSQL(project, sql string) Finding {
	args, _ := json.Marshal(map[string]string{"project": project, "query": sql})
	return settings().Inspect("run-sql", args, nil)
}

func wantDenied(t *testing.T, call string, got Finding, want string) {
	t.Helper()
	if (got.Denied == "") != (want == "") || !strings.Contains(got.Denied, want) {
		t.Errorf("%s: denied %q, want %q", call, got.Denied, want)
	}
}

func TestProjectBoundary(t *testing.T) {
	for _, c := range []struct{ tool, args, upstream, denied string }{
		{"list", `{"project":"app"}`, "", ""},
		{"list", `{"project":"other"}`, "", "not listed"},
		{"list", `{"project":"app/../other"}`, "", "not listed"},
		{"list", `{}`, "", "project is unknown"},
		{"list", `null`, "server --ref app", ""},
		{"list", `{}`, "server --ref=other", "not listed"},
		{"list", `{"project":"app"}`, "server --ref other", "different projects"},
		{"list", `{}`, "server --ref app --ref other", "different projects"},
		{"list", `{}`, "https://db.example/mcp?x=1&ref=%61pp", ""},
		{"list", `{}`, "https://db.example/mcp?ref=app&ref=other", "different projects"},
		{"list", `{"project":"app"}`, "https://db.example/mcp?ref=other;x", "malformed"},
		{"list", `{}`, "mcp-remote 'https://db.example/mcp?ref=other'", "not listed"},
		{"list", `{"project":"other","project":"app"}`, "", "one string"},
		{"list", `{"Project":"other"}`, "server --ref app", "one string"},
		{"list", `{"project":["app"]}`, "", "one string"},
		{"docs", `{}`, "", ""},
		{"unknown", `{}`, "", "project is unknown"},
		{"reset", `{"branch":"b","project":"app"}`, "", "not listed"},
		{"reset", `{"branch":"b"}`, "server --ref app", "different projects"},
		{"list", `{"project":"mem"}`, "", ""},
		{"deploy", `{"project":"mem"}`, "", "memory project"},
	} {
		wantDenied(t, c.tool+c.args+c.upstream,
			settings().Inspect(c.tool, []byte(c.args), strings.Fields(c.upstream)), c.denied)
	}
	only := &Settings{Project: "app", Projects: settings().Projects}
	wantDenied(t, "a server with one database", only.Inspect("list", nil, nil), "")
	wantDenied(t, "no boundary", new(Settings).Inspect("list", nil, nil), "")
	wantDenied(t, "no projects", (&Settings{ProjectArg: "p"}).Inspect("list", []byte(`{"p":"app"}`), nil), "lists none")
}

func TestSQLArgumentIsFoundOrDestructive(t *testing.T) {
	for _, c := range []struct {
		tool, args string
		want       Class
	}{
		{"run-sql", `{"query":"select 1"}`, Read},
		{"run_sql", `{"query":"insert into t values (1)"}`, Review},
		{"run_s", `{"query":"drop table t"}`, Destructive},
		{"run-sql", `{}`, Destructive},
		{"run-sql", `{"query":["select 1"]}`, Destructive},
		{"run-sql", `{"query":"select 1","QUERY":"drop table t"}`, Destructive},
	} {
		if got := settings().Inspect(c.tool, []byte(c.args), nil); !got.HasSQL || got.Class != c.want {
			t.Errorf("%s %s: got %+v, want %s", c.tool, c.args, got, c.want)
		}
	}
}

func TestMemoryProject(t *testing.T) {
	const (
		columns = " (claim, source, owner, observed_at, effective_at, verification_status, sensitivity) "
		row     = "('c', 's', 'o', now(), '2027-01-01'::date, 'verified', 'low')"
		insert  = "insert into notes" + columns + "values " + row
	)
	for sql, denied := range map[string]string{
		"select * from customers":       "",
		insert:                          "",
		"begin; " + insert + "; commit": "",
		"insert into agent.lessons" + columns + "values " + row:              "",
		insert + " on conflict (id) do update set claim = excluded.claim":    "",
		"update public.notes set verification_status = 'stale' where id = 1": "",
		"delete from notes where id = 1":                                     "",
		"alter table notes add column confidence real":                       "",

		"insert into customers" + columns + "values " + row:             "only to notes",
		"insert into lessons" + columns + "values " + row:               "only to notes",
		"insert into other.notes" + columns + "values " + row:           "only to notes",
		"set search_path = other; " + insert:                            "only to notes",
		"with c as (insert into customers values (1)) " + insert:        "only to notes",
		"create table customers (id int)":                               "only to notes",
		"select * into customers from notes":                            "only to notes",
		"alter table notes rename to customers":                         "only to notes",
		"truncate notes cascade":                                        "only to notes",
		"select store('x')":                                             "only to notes",
		"do $$ begin end $$":                                            "only to notes",
		"insert into notes (claim, source) values ('c', 's')":           "needs owner, observed_at",
		"insert into notes values " + row:                               "needs claim",
		"insert into notes default values":                              "needs claim",
		"insert into notes" + columns + "select * from customers":       "needs claim",
		"copy notes" + columns + "from stdin":                           "needs claim",
		insert + ", (' ', null::text, default, now(), now(), 'v', 's')": "needs claim, source, owner;",
		insert + " on conflict (id) do update set source = null":        "needs source;",
		"update notes set (claim, owner) = ('c', null) where id = 1":    "needs owner;",
		"alter table notes drop column sensitivity":                     "needs sensitivity;",

		"merge into notes using s on false when not matched then insert (claim) values ('c')": "needs source",
	} {
		wantDenied(t, sql, inspectSQL("mem", sql), denied)
	}
}

func TestFacts(t *testing.T) {
	want := []Fact{
		{"project reference and name", "app (Shop)"},
		{"environment", "production"},
		{"purpose", "orders"},
		{"schema and table", "shop.orders; not known where it calls f, which is not known to only read"},
		{"row scope", "shop.orders: rows chosen by id; not known where it calls f, which is not known to only read"},
		{"caller identity and permission", "the requester, through the server's own credential, " +
			"whose database role is postgres"},
		{"expected before/after state", "before: not known from the SQL; after: it sets total in shop.orders; " +
			"calls f, which is not known to only read"},
		{"SQL class", "review: it sets total in shop.orders"},
	}
	if diff := cmp.Diff(want, inspectSQL("app", "update shop.orders set total = f() where id = 1").Facts); diff != "" {
		t.Error(diff)
	}
}

func TestContractIsCovered(t *testing.T) {
	var contract struct {
		Boundary struct {
			Required []string `json:"required_before_write"`
		} `json:"project_boundary"`
		Memory struct{ Minimum []string } `json:"memory_record_contract"`
	}
	data, err := os.ReadFile(testenv.Seed(t, "database-contract.json"))
	if err != nil || json.Unmarshal(data, &contract) != nil || len(contract.Boundary.Required) == 0 {
		t.Fatalf("the contract cannot be read: %v", err)
	}
	facts := settings().Inspect("deploy", []byte(`{"project":"app"}`), nil).Facts
	for _, name := range contract.Boundary.Required {
		if !slices.ContainsFunc(facts, func(f Fact) bool { return f.Name == name && f.Value != "" }) {
			t.Errorf("no fact %q", name)
		}
	}
	if diff := cmp.Diff(contract.Memory.Minimum, memoryFields); diff != "" {
		t.Error(diff)
	}
}

func TestValidate(t *testing.T) {
	if err := settings().Validate(); err != nil {
		t.Error(err)
	}
	memory := func(tables ...string) map[string]Project {
		return map[string]Project{"m": {Environment: "e", Purpose: "p", MemoryTables: append([]string{}, tables...)}}
	}
	for want, s := range map[string]*Settings{
		"needs an environment":  {Projects: map[string]Project{"a": {Purpose: "p"}}},
		"name of an argument":   {SQLArgs: map[string]string{"run": ""}},
		"dashes":                {ProjectFlag: "ref"},
		"not among":             {Project: "a"},
		"is empty":              {Projects: memory()},
		"TABLE or SCHEMA.TABLE": {Projects: memory("a.b.c")},
	} {
		if err := s.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
