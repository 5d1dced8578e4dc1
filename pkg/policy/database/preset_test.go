package database_test

import (
	"fmt"
	"testing"

	"ccp/pkg/policy"
)

const approver = "approver_2c5b3ef8e0278789df379de346799ccfba228164a1594b37ab7c4cbaabc4f836_" +
	"age1fah45cnuqjzsfg95t2ltwf54x4m5dlrfm6rzfsgus0hk9wufudgqx3dgqc"

func TestSupabasePreset(t *testing.T) {
	layer, err := policy.Parse("local", policy.File{Name: "policy.toml", Data: fmt.Appendf(nil, `
[approvers]
review = [%[1]q]
destructive = [%[1]q]
[server.db]
preset = "supabase"
database.projects.shop = { environment = "production", purpose = "orders" }
database.projects.preview = { environment = "test", purpose = "a branch of shop" }
database.projects.memory = { environment = "production", purpose = "memory", memory_tables = ["notes"] }
`, approver)})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ tool, args, url, want string }{
		{"list_projects", `{}`, "", "allow"},
		{"get_project", `{"id":"shop"}`, "", "allow"},
		{"get_project", `{"id":"other","project_id":"shop"}`, "", "deny"},
		{"list_tables", `{"project_id":"memory"}`, "", "allow"},
		{"query_logs", `{"project_id":"shop","sql":"select count() from logs limit 1 by id"}`, "", "allow"},
		{"execute_sql", `{"query":"select 1"}`, "https://db.example/mcp?project_ref=shop", "allow"},
		{"execute_sql", `{"query":"select 1"}`, "https://db.example/mcp?project_ref=other", "deny"},
		{"execute_sql", `{"query":"select 1"}`, "https://db.example/mcp", "deny"},
		{"execute_sql", `{"project_id":"shop","query":"create table t ()"}`, "", "approve review"},
		{"execute_sql", `{"project_id":"shop","query":"delete from t"}`, "", "approve destructive"},
		{"apply_migration", `{"project_id":"shop","query":"select 1"}`, "", "approve review"},
		{"deploy_edge_function", `{"project_id":"shop"}`, "", "approve review"},
		{"deploy_edge_function", `{"project_id":"memory"}`, "", "deny"},
		{"a_later_tool", `{"project_id":"shop"}`, "", "approve review"},
		{"create_project", `{}`, "", "approve review"},
		{"pause_project", `{"project_id":"shop"}`, "", "approve destructive"},
		{"reset_branch", `{"branch_id":"preview"}`, "", "approve destructive"},
		{"reset_branch", `{"branch_id":"other"}`, "", "deny"},
	} {
		d := policy.Layers{layer}.Decide(policy.Call{
			Kind: policy.MCP, Server: "db", Tool: c.tool, Input: []byte(c.args), Upstream: []string{c.url},
		})
		got := d.Action.String()
		for _, group := range d.Groups {
			got += " " + group.Name
		}
		if got != c.want {
			t.Errorf("%s %s %s: got %s (%s), want %s", c.tool, c.args, c.url, got, d.Reason, c.want)
		}
	}
}
