package rollout

import (
	"ccp/clients"
	"ccp/pkg/mcp/mcpconn"
	"ccp/pkg/plan"
)

// PluginItem returns an added server's entry. It always runs the gate, so that
// pins hold and no token is in the config.
func (m Machine) PluginItem(agent clients.Agent, name, url string) plan.Item {
	program := m.Hook().Program
	gate := clients.GateArgs{Name: name, Home: m.Home, Upstream: mcpconn.Target{URL: url}}
	server := gate.Server(program)
	server.PassEnv = agent.Spec().Dialect.GateVariables(server, m.isSet)
	item := agent.ServerItems(plan.Plugin(name), server)[0]
	item.Mark = program
	return item
}
