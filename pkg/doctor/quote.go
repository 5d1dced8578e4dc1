package doctor

import (
	"strings"

	"ccp/clients"
	"ccp/pkg/base/check"
	"ccp/pkg/base/secret"
)

// quote makes what an agent and its servers said fit to show. It comes last, as causes are found in those words.
func quote(agent clients.Agent, results []check.Result) []check.Result {
	quoted := inRealFolder(agent).Quoter()
	for i, r := range results {
		results[i].Said = quoted(r.Said)
	}
	return results
}

// withholdName hides a server's name if the user has put a URL or a token in its place.
func withholdName(r check.Result) check.Result {
	if name := r.Server; secret.InName(name) {
		hide := strings.NewReplacer(name, "(name withheld)").Replace
		r.Server, r.Detail, r.Fix.Step, r.Said = hide(name), hide(r.Detail), hide(r.Fix.Step), hide(r.Said)
	}
	return r
}
