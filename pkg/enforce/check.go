package enforce

import (
	"context"

	"ccp/clients"
	"ccp/pkg/base/host"
	"ccp/pkg/policy"
)

// FromFiles returns a guard that has these files as its whole policy, to try them out.
func FromFiles(env host.Env, files []string) (*Guard, error) {
	var paths []string
	for _, file := range files {
		paths = append(paths, env.Abs(file))
	}
	ccpHome, _ := env.CCPHome() // trying files needs none
	g := &Guard{env: env, home: ccpHome, filesOnly: true}
	return g, g.loaded.add(ParseFiles(paths...))
}

// Check is a dry run of a call: it spends and logs nothing. Where several agents have
// the call's server, it returns the strictest of their verdicts.
func (g *Guard) Check(ctx context.Context, call policy.Call, agents []clients.Agent) Verdict {
	call.Client, call.Dir = "ccp", g.env.Dir
	if len(agents) == 1 {
		call.Client = agents[0].ID()
	}
	var strictest *Verdict
	for _, agent := range agents {
		if call.Kind != policy.MCP || len(entriesNamed(agent, call.Server)) == 0 {
			continue
		}
		call.Client = agent.ID()
		v := g.Decide(ctx, call, Caller{Via: viaCheck, CanAsk: true, Agent: &agent})
		if strictest == nil || v.Action > strictest.Action {
			strictest = &v
		}
	}
	if strictest == nil {
		return g.Decide(ctx, call, Caller{Via: viaCheck, CanAsk: true})
	}
	return *strictest
}
