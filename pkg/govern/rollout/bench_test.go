package rollout

import (
	"fmt"
	"strings"
	"testing"

	"ccp/pkg/testkit/testenv"
)

// BenchmarkLargeConfig is a pull and an attestation that find nothing to do in a
// .claude.json of 20 MB and 2,000 projects.
func BenchmarkLargeConfig(b *testing.B) {
	m, agentRun := newTurn(b, "claude")
	var projects []string
	for i := range 2000 {
		projects = append(projects, fmt.Sprintf(`"/src/%d": {"history": [%s{}], "mcpServers": {}}`, i,
			strings.Repeat(`{"display": "`+strings.Repeat("x", 85)+`"},`, 100)))
	}
	testenv.WriteFile(b, agentRun.agent.Config.Path, `{"projects": {`+strings.Join(projects, ",\n")+`}}`)
	for _, c := range [][2]string{{"none", ""}, {"one", "[server.wiki]\nurl = 'https://wiki.example/mcp'"}} {
		pull(b, m, agentRun, c[1])
		b.Run(c[0], func(b *testing.B) {
			for b.Loop() {
				pull(b, m, agentRun, c[1])
			}
		})
	}
}
