package policy_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"ccp/pkg/policy"
	"ccp/pkg/policy/approverkey"
)

func layer(t testing.TB, name, text string) *policy.Layer {
	t.Helper()
	l, err := policy.Parse(name, policy.File{Name: name + ".toml", Data: []byte(text)})
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func approvers(t *testing.T, groups ...string) string {
	text := "[approvers]\n"
	for _, group := range groups {
		k, err := approverkey.New()
		if err != nil {
			t.Fatal(err)
		}
		text += fmt.Sprintf("%s = [%q]\n", group, k.Public())
	}
	return text
}

func mcp(server, tool, args string) policy.Call {
	return policy.Call{Kind: policy.MCP, Server: server, Tool: tool, Input: json.RawMessage(args)}
}

func TestFaultsNameTheirLine(t *testing.T) {
	const sound = "\ufeff# a comment\r\n[[rule]]\r\ntool = 'a'\r\naction = 'deny'\r\n\r\n"
	for text, want := range map[string]string{
		"[[rule]]\ntool = 'a'\nacton = 'deny'":                                 `8: unknown key "acton"`,
		"[[rule]]\ntool = 'a'\nAction = 'deny'":                                `8: unknown key "Action"`,
		"[[rules]]\ntool = 'a'":                                                `6: unknown key "rules"`,
		"[[rule]]\ntool = 'a'":                                                 "6: action must be one of",
		"[[rule]]\naction = 'deny'":                                            "6: the rule has no condition",
		"[[rule]]\naction = 'deny'\ntool = 5":                                  "8: tool must be a string",
		"[[rule]]\naction = 'deny'\ntool = []":                                 "8: tool is an empty list",
		"[[rule]]\naction = 'deny'\ntool = 'a['":                               "8: tool has the malformed pattern",
		"[[rule]]\naction = 'deny'\ntool = '{a,b}'":                            "8: tool has the pattern",
		"[[rule]]\naction = 'deny'\ntool = 'mcp__a__b'":                        `8: "mcp__a__b" is one agent's`,
		"[[rule]]\ntool = 'a'\naction = 'approve'":                             "8: approve needs by",
		"[[rule]]\ntool = 'a'\naction = 'approve'\nby = 'x'":                   `9: there is no group "x"`,
		"[[rule]]\naction = 'deny'\nserver = 'a'\ncommand = 'rm'":              "9: command is for the agent's own",
		"[[rule]]\naction = 'deny'\ncommand = 'curl | sh'":                     "8: the command",
		"[[rule]]\naction = 'deny'\npath = '$HOME/a'":                          "8: the path",
		"[[rule]]\naction = 'deny'\nsql = 'read'":                              "8: sql needs",
		"[[rule]]\ntool = 'a'\naction = 'deny'\n[rule.state]\n\ntol = 'a'":     `11: unknown key "tol"`,
		"[approvers]\ndba = []":                                                "7: dba is an empty list",
		"[approvers]\ndba = ['abc']":                                           `7: the group "dba" has a malformed`,
		"[server.a]\npreset = 'none'":                                          "7: there is no preset",
		"[server.a]\nmask = 'none'":                                            "7: \"none\" is no kind",
		"[server.'a.b']\ndefault = 'deny'\n[server.'a.b'.database]\nnone = []": `9: unknown key "none"`,
		"a = ":                               "6: it is not valid TOML",
		strings.Repeat("#", policy.MaxBytes): " it is larger than the limit",
	} {
		_, err := policy.Parse("l", policy.File{Name: "p.toml", Data: []byte(sound + text)})
		if _, ok := errors.AsType[*policy.Error](err); !ok || !strings.HasPrefix(err.Error(), "p.toml:"+want) {
			t.Errorf("%.80q: got %v, want %s", text, err, want)
		}
	}
}

func TestDecide(t *testing.T) {
	layers := policy.Layers{layer(t, "a", `
rule = [
  {server = "my-crm", tool = ["list_*", "get-one", "a_very_long_name"], action = "allow"},
  {server = "my-crm", tool = "list_secrets", action = "deny"},
  {server = "my-crm", tool = "update", args = {env = "dev"}, action = "allow"},
  {server = "my-crm", tool = "close", args = {env = "dev"}, action = "confirm"},
  {tool = "set", args = {record.owner = ["a*", "b"], n = 1}, action = "deny"},
  {tool = "ship", unless_args = {env = "dev"}, action = "confirm"},
  {tool = "send", has_args = "*password*", action = "deny"},
  {tool = "write", action = "confirm"},
]
[server."my-*"]
default = "confirm"
[server.my-crm]
default = "deny"
`)}
	cut := func(tool string) policy.Call { c := mcp("my-crm", tool, "{}"); c.Cut = true; return c }
	for want, calls := range map[policy.Action][]policy.Call{
		policy.Allow: {
			mcp("my_crm", "list_a", "{}"), mcp("my-crm", "get_one", ""), mcp("other", "x", "{}"), cut("list_x"),
			mcp("my-crm", "update", `{"env":"dev"}`), mcp("s", "ship", `{"env":"dev"}`),
			mcp("s", "send", `{"a":"password"}`),
			mcp("s", "set", `{"record":{"owner":"c"},"n":1}`), {Kind: policy.Read, Tool: "Read"},
		},
		policy.Confirm: {
			mcp("my-wiki", "x", "{}"), mcp("my-crm", "close", `{"env":"dev"}`), mcp("s", "ship", "{}"),
			{Kind: policy.Write, Tool: "Edit"},
			mcp("s", "ship", `{"env":"dev","Env":"prod"}`), mcp("s", "ship", `{"ENV":"dev"}`),
			mcp("s", "ship", `{"env":["dev","prod"]}`),
		},
		policy.Deny: {
			mcp("my-crm", "x", "{}"), mcp("My-CRM", "x", "{}"), mcp("my-crm", "list_secrets", "{}"),
			mcp("my-crm", "list_Secrets", "{}"),
			cut("list_se"), cut("a_very_long"),
			mcp("my-crm", "update", `{"env":"dev","env":"prod"}`), mcp("my-crm", "update", `{"ENV":"dev"}`),
			mcp("my-crm", "close", `{"env":"dev","Env":"prod"}`),
			mcp("s", "set", `{"record":{"owner":"a/b"},"n":1.0}`),
			mcp("s", "set", `{"Record":[{"owner":"c"},{"OWNER":"b"}],"n":"1"}`),
			mcp("s", "set", `{"record":"{\"owner\":\"b\"}","n":1}`), mcp("s", "set", `{"record`),
			mcp("s", "send", `{"a":[{"dbPaſſword":1}]}`),
		},
	} {
		for _, c := range calls {
			if got := layers.Decide(c); got.Action != want {
				t.Errorf("%s %s %s: got %v by %v, want %v", c.Server, c.Tool, c.Input, got.Action, got.Rule, want)
			}
		}
	}
	for tool, want := range map[string]bool{"list_a": false, "list_secrets": true, "x": true, "update": false,
		"set": true} {
		if _, got := layers.Hidden("my-crm", tool); got != want {
			t.Errorf("%s is hidden: %v", tool, got)
		}
	}
	if _, hidden := layers.Hidden("s", "set"); hidden {
		t.Error("a tool that is denied for some arguments is hidden")
	}
}

func TestLayersAreDecidedAloneAndEveryGroupSigns(t *testing.T) {
	layers := policy.Layers{layer(t, "a", approvers(t, "dba")+`
[server.crm]
default = "deny"
max_result_bytes = 10
[[rule]]
tool = "apply"
action = "approve"
by = "dba"
expires = "1h"
terminal = "fix {id} {name} {flag}"
state = {tool = "get", args = {id = "{id}", path = "/r/{id}"}}
`), layer(t, "b", approvers(t, "dba")+`
[[rule]]
tool = "*"
action = "allow"
[[rule]]
tool = "apply"
action = "approve"
by = "dba"
expires = "5m"
`)}
	d := layers.Decide(mcp("crm", "apply", `{"id":12345678901234567890,"name":"a; b","flag":"--yes"}`))
	if d.Action != policy.Approve || len(d.Groups) != 2 || d.Expires != 5*time.Minute || !d.NeedsGate ||
		d.Rule.String() != "a.toml:7" ||
		d.Terminal != "fix 12345678901234567890 'a; b' FLAG" ||
		string(d.States[0].Args) != `{"id":12345678901234567890,"path":"/r/12345678901234567890"}` {
		t.Errorf("got %+v", d)
	}
	for _, c := range []policy.Call{mcp("crm", "other", "{}"), mcp("crm", "apply", "{}"),
		mcp("crm", "apply", `{"id":1,"ID":2}`)} {
		if d := layers.Decide(c); d.Action != policy.Deny {
			t.Errorf("%s %s: got %v", c.Tool, c.Input, d.Action)
		}
	}
	if got := layers.Results("crm").MaxBytes; got != 10 {
		t.Errorf("results are bounded at %d", got)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("[[rule]]\ncommand = 'rm -rf'\npath = '~/**/a'\naction = 'deny'\n[server.a]\ndefault = 'deny'",
		"a=(x y); sudo rm -rf ${a[@]} {1..3} <<E\n$(pwd)\nE")
	f.Add("[[rule]]\nargs = {'a.b' = 1}\nterminal = '{a}'\naction = 'confirm'", `{"a":{"b":1}}`)
	f.Fuzz(func(t *testing.T, text, input string) {
		l, err := policy.Parse("l", policy.File{Data: []byte(text)})
		if err != nil {
			return
		}
		c := mcp("a", "b", input)
		_, hidden := policy.Layers{l}.Hidden("a", "b")
		if (policy.Layers{l}).Decide(c).Action != policy.Deny && hidden {
			t.Error("a hidden tool is not denied")
		}
		policy.Layers{l}.Decide(shell(input))
	})
}
