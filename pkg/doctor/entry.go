package doctor

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"ccp/clients"
	"ccp/pkg/base/check"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/ui"
	"ccp/pkg/home/installs"
	"ccp/pkg/mcp/mcpconn"
	"ccp/pkg/mcp/signin"
	"ccp/pkg/policy/pin"
)

// FindEntry returns the entry with this name among the agents' servers, if it is safe to
// contact as written. Entries in several agents must lead to the same server.
func FindEntry(agents []clients.Agent, records []installs.Record, name string) (clients.Agent, *clients.Found, error) {
	c := checker{records: records, stdio: true}
	e, err := c.entryNamed(agents, name)
	if err != nil {
		return clients.Agent{}, nil, err
	}
	results, access := c.checkEntry(e)
	if access == connect {
		e.found.SSEFirst = e.found.LeaveSSE != ""
		return e.agent, e.found, nil
	}
	r, failed := check.FirstFailure(results)
	if !failed {
		r = results[len(results)-1]
	}
	return clients.Agent{}, nil, fault.Drifted.Errorf("%s was not contacted: %s", name, r.Detail).
		Fix(cmp.Or(r.Fix, fault.Manual("use it through the agent")))
}

func (c *checker) entryNamed(agents []clients.Agent, name string) (entry, error) {
	var matches []entry
	var ids, others []string
	var unread []error
	for _, agent := range agents {
		agent = inRealFolder(agent)
		survey := agent.Inspect(agent)
		if r, _ := check.FirstFailure(survey.Problems); survey.Unread {
			unread = append(unread, fault.Usage.Errorf("%s", r.Detail).Fix(r.Fix))
		}
		for _, e := range c.entries(agent, survey) {
			switch {
			case e.found == nil:
			case e.name == name:
				matches, ids = append(matches, e), append(ids, agent.ID())
			case !slices.Contains(others, e.name):
				others = append(others, e.name)
			}
		}
	}
	differs := func(e entry) bool {
		return e.found.URL != matches[0].found.URL || !slices.Equal(e.found.Command, matches[0].found.Command)
	}
	switch {
	case len(matches) == 0 && len(unread) > 0:
		return entry{}, fault.Join(unread...)
	case len(matches) == 0:
		return entry{}, fault.Usage.Errorf("no agent here has a server named %s", name).
			Hint("the servers here are: %s", cmp.Or(ui.Some(others, 20), "none"))
	case slices.ContainsFunc(matches, differs):
		return entry{}, fault.Usage.Errorf("%s is a different server in different agents", name).
			Hint("pass --client with one of: %s", strings.Join(ids, ", "))
	}
	return matches[0], nil
}

// Tools returns what a server lists.
func Tools(ctx context.Context, dialer mcpconn.Dialer, target mcpconn.Target) ([]*mcp.Tool, error) {
	conn, err := dialer.Open(ctx, target)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return conn.Tools(ctx)
}

// Definitions returns what pins would cover of a server that [Upstream] found.
func Definitions(ctx context.Context, dialer mcpconn.Dialer, target mcpconn.Target) (pin.Definitions, error) {
	defer settle(target)
	offer, err := dialer.Offer(ctx, target)
	if err != nil {
		return pin.Definitions{}, err
	}
	return pin.Read(offer.Instructions, offer.Tools)
}

// settle waits until a token that the target's sign-in is renewing has been stored.
func settle(target mcpconn.Target) {
	if auth, ok := target.Auth.(*signin.Authorizer); ok {
		auth.Settle()
	}
}
