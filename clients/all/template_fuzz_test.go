package all

import (
	"testing"

	"ccp/clients"
	"ccp/pkg/base/fault"
	"ccp/pkg/plan/splice"
)

func FuzzParseTemplate(f *testing.F) {
	formats := []splice.Format{splice.TOML, splice.JSON, splice.YAML, splice.JSON5} // as Clients lists them
	f.Add(uint8(0), "[mcp_servers.a]\nurl = '{{u}}'\nhttp_headers = { Authorization = 'Bearer {{t}}' }\n")
	f.Add(uint8(1), `{"mcpServers":{"a":{"type":"http","url":"{{u}}","headers":{"Authorization":"Bearer {{t}}"}}}}`)
	f.Add(uint8(2), "mcp_servers:\n  a:\n    url: {{u}}\n    headers: {Authorization: 'Bearer {{t}}'}\n")
	f.Add(uint8(3), "{mcp:{servers:{a:{url:'{{u}}',headers:{Authorization:'Bearer {{t}}'},requestTimeoutMs:1}}}}")
	role := clients.Role{Name: "a", URL: "https://a.example/mcp", Placeholder: "{{t}}"}
	f.Fuzz(func(t *testing.T, n uint8, text string) {
		i := int(n) % len(formats)
		servers, _, err := Clients()[i].Spec().Dialect.ParseTemplate(formats[i], text, []clients.Role{role})
		if err != nil {
			if fault.CodeOf(err) != fault.Refused {
				t.Errorf("exit %d: %v", fault.CodeOf(err), err)
			}
			return
		}
		if len(servers) != 1 || servers[0].URL != role.URL || servers[0].Command != nil || len(servers[0].Env) > 0 {
			t.Errorf("got %+v", servers)
		}
	})
}
