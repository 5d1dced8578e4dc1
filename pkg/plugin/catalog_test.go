package plugin_test

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"ccp/pkg/base/fault"
	"ccp/pkg/plugin"
)

// served answers every request with one body, and opens no connection.
type served string

func (s served) RoundTrip(r *http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(string(s))), Request: r}, nil
}

const sound = `{"schema":"agentsam.plugin-catalog/v1","plugins":[
{"plugin_key":"tides","endpoint_url":"https://a.example/mcp/tides",
"transport":"streamable-http","auth_type":"oauth","oauth_scopes":["r","w"],"read_only_scopes":["r","unused"],
"tool_permissions":[{"id":"get","scopes":["r"],"read_only":true},{"id":"set","scopes":["w"]}]}]}`

func scopes(t *testing.T, body string, write bool) (string, error) {
	listing, err := plugin.Fetch(t.Context(), served(body), []string{"https://a.example"})
	if err != nil {
		return "", err
	}
	p, err := listing.Find("tides")
	if err != nil {
		return "", err
	}
	r, err := p.Record(write)
	return strings.Join(r.Scopes, " "), err
}

func TestOnlyTheScopesThatToolsNeedAreAskedFor(t *testing.T) {
	for write, want := range map[bool]string{false: "r", true: "r w"} {
		if got, err := scopes(t, "\ufeff"+sound, write); got != want || err != nil {
			t.Errorf("write %v: got %q, %v", write, got, err)
		}
	}
}

func TestACatalogThatCannotBeTrustedAllowsNothing(t *testing.T) {
	for _, c := range []struct {
		old, new, want string
		code           fault.Code
	}{
		{"/v1", "/v2", "schema", fault.Unreachable},
		{"]}]}]}", "]}]}]}" + strings.Repeat(" ", 16<<20), "large", fault.Unreachable},
		{"https://a", "http://a", "unencrypted", fault.Refused},
		{"https://a.example", "http://127.0.0.1:1", "on this machine", fault.Refused},
		{`"read_only":true`, `"read_only":"yes"`, "cannot be a JSON string", fault.Refused},
		{`{"id":"set"`, strings.Repeat("{},", 5000) + `{"id":"set"`, "more than 5000 tools", fault.Refused},
		{`"id":"set"`, `"id":"get"`, "twice", fault.Refused},
		{`"scopes":["r"]`, `"scopes":["w"]`, "contradicts itself", fault.Refused},
		{`"r"`, `"r w"`, "contradicts itself", fault.Refused},
		{`"read_only":true`, `"read_only":false`, "every tool", fault.Usage},
	} {
		_, err := scopes(t, strings.ReplaceAll(sound, c.old, c.new), false)
		if err == nil || fault.CodeOf(err) != c.code || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.40s: got %v, want exit %d and %q", c.new, err, c.code, c.want)
		}
	}
}

// Whatever a catalog says, a read-only add asks only for scopes that it calls read-only.
func FuzzCatalog(f *testing.F) {
	f.Add(sound)
	f.Fuzz(func(t *testing.T, body string) {
		listing, _ := plugin.Fetch(t.Context(), served(body), []string{"https://a.example"})
		for _, p := range listing.Plugins {
			r, err := p.Record(false)
			for scope := range strings.FieldsSeq(strings.Join(r.Scopes, " ")) {
				if err == nil && !slices.Contains(p.ReadScopes, scope) {
					t.Errorf("%q is asked for, beyond %q", scope, p.ReadScopes)
				}
			}
		}
	})
}
