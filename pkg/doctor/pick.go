package doctor

import (
	"cmp"
	"slices"
	"strings"

	"ccp/clients"
	"ccp/pkg/base/check"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/ui"
)

// Pick returns the entry with this name among the agents' servers, if it is safe to
// contact as written. Entries in several agents must lead to the same server.
func (c *Checker) Pick(agents []clients.Agent, name string) (clients.Agent, *clients.Found, error) {
	var matches []subject
	var others []string
	var unread error
	for _, agent := range agents {
		survey := agent.Inspect(agent)
		if r, _ := check.FirstFailure(survey.Problems); survey.Unread {
			unread = fault.Usage.Errorf("%s", r.Detail).Fix(r.Fix)
		}
		for _, s := range c.subjects(agent, survey) {
			if s.name == name && s.found != nil {
				matches = append(matches, s)
			} else if s.found != nil && !slices.Contains(others, s.name) {
				others = append(others, s.name)
			}
		}
	}
	if len(matches) == 0 {
		return clients.Agent{}, nil, cmp.Or[error](unread, fault.Usage.Errorf("no agent here has a server named %s", name).
			Hint("the servers here are: %s", cmp.Or(ui.Some(others, 20), "none")))
	}
	s := matches[0]
	var ids []string
	same := true
	for _, o := range matches {
		ids, same = append(ids, o.agent.ID()), same && o.found.URL == s.found.URL && slices.Equal(o.found.Command, s.found.Command)
	}
	if !same {
		return clients.Agent{}, nil, fault.Usage.Errorf("%s is a different server in different agents", name).Hint("pass --client with one of: %s", strings.Join(ids, ", "))
	}
	results, usable := c.entry(s)
	if usable {
		return s.agent, s.found, nil
	}
	r, failed := check.FirstFailure(results)
	if !failed {
		r = results[0]
	}
	return clients.Agent{}, nil, fault.Drifted.Errorf("%s was not contacted: %s", name, r.Detail).Fix(cmp.Or(r.Fix, fault.Manual("use it through the agent")))
}
