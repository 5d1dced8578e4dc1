package enforce

import (
	"context"
	"encoding/json"

	"ccp/clients"
	"ccp/pkg/base/host"
	"ccp/pkg/frost"
	"ccp/pkg/home/bundle"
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

// OwnCall describes a call of an agent's own tool: a shell command, or the reading or
// writing of an absolute path.
func OwnCall(kind policy.Kind, value string) policy.Call {
	call, argument := policy.Call{Kind: kind, Tool: string(kind), Paths: []string{value}}, "file_path"
	if kind == policy.Shell {
		call.Command, call.Paths, argument = value, nil, "command"
	}
	call.Input, _ = json.Marshal(map[string]string{argument: value}) // strings always encode
	return call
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

// A Draft is a bundle that is not published yet.
type Draft struct {
	Env    host.Env // for its hooks
	Policy *policy.Layer
	Root   string // holds Files; its hooks run in a folder beside it
	Files  []frost.Artifact
}

// Check is a dry run of a call under the draft alone, with every rule enforced. It keeps
// the call's Machine and Upstream, so that nothing of this machine bears on the rules.
func (d Draft) Check(ctx context.Context, call policy.Call) Verdict {
	g := &Guard{env: d.Env, filesOnly: true, isDraft: true}
	g.loaded = snapshot{layers: policy.Layers{d.Policy}, bundle: bundle.Active{Root: d.Root}, artifacts: d.Files}
	call.Client = "ccp"
	return g.Decide(ctx, call, Caller{Via: viaCheck, CanAsk: true})
}
