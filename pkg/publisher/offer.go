package publisher

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"ccp/clients"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/httpx"
	"ccp/pkg/home/installs"
	"ccp/pkg/plan"
	"ccp/pkg/plan/splice"
	"ccp/pkg/publisher/contract"
)

// An offer is a manifest, as it applies to one agent.
type offer struct {
	agent    clients.Agent
	guide    contract.Guide
	manifest *contract.Manifest
	entry    contract.Client
	servers  []clients.Server // in the manifest's order, with no tokens
}

// inContract reports whether a publisher's code can serve an agent.
func inContract(agent clients.Agent) bool { return slices.Contains(contract.ClientIDs(), agent.ID()) }

// ChooseAgent returns the candidate that a code is for, and asks if there are several.
func (in *Installer) ChooseAgent(ctx context.Context, candidates []clients.Agent) (clients.Agent, error) {
	var served []clients.Agent
	var ids []string
	for _, agent := range candidates {
		if inContract(agent) {
			served, ids = append(served, agent), append(ids, agent.ID())
		}
	}
	switch {
	case len(candidates) == 0:
		return clients.Agent{}, fault.Usage.Errorf("no agent was found on this machine").
			Hint("pass --client with one of: %s; add --no-probe if it is not installed yet",
				strings.Join(contract.ClientIDs(), ", "))
	case len(served) == 0:
		return candidates[0], nil // The install says why it is refused.
	case len(served) == 1:
		return served[0], nil
	}
	id, err := in.User.Choose(ctx, "A code serves one agent. Which one?", "--client", ids)
	if err != nil {
		return clients.Agent{}, err
	}
	return served[slices.Index(ids, id)], nil
}

func (in *Installer) fetchOffer(ctx context.Context, guide contract.Guide, agent clients.Agent) (*offer, error) {
	if !inContract(agent) {
		return nil, fault.Usage.Errorf("a publisher's code cannot serve %s", agent.Spec().Label).
			Hint("pass --client with one of: %s; no code was used", strings.Join(contract.ClientIDs(), ", "))
	}
	m, err := in.fetchManifest(ctx, guide)
	if err != nil {
		return nil, err
	}
	o := &offer{agent: agent, guide: guide, manifest: m, entry: m.Client(agent.ID())}
	var roles []clients.Role
	for _, s := range m.Servers {
		roles = append(roles, clients.Role{Name: s.Name, URL: s.URL, Placeholder: s.Placeholder})
	}
	var notes []string
	o.servers, notes, err = agent.Spec().Dialect.ParseTemplate(splice.Format(o.entry.Format), o.entry.Template, roles)
	if err != nil {
		return nil, err
	}
	for i, s := range m.Servers {
		o.servers[i].Timeout = s.ToolTimeout
	}
	for _, note := range notes {
		in.User.Warnf("%s", note)
	}
	return o, nil
}

// items returns the entries of the config, with a claim's tokens.
func (o *offer) items(claim contract.Claim) []plan.Item {
	servers := slices.Clone(o.servers)
	for i, s := range o.manifest.Servers {
		servers[i] = servers[i].WithToken(claim.Tokens[s.Role])
	}
	items := o.agent.ServerItems(plan.Publisher, servers...)
	for i := range items {
		items[i].Keeps = o.agent.Spec().Dialect.IsHarmless
	}
	return items
}

func (o *offer) record(claim contract.Claim) installs.Record {
	r := newRecord(o.agent, time.Now())
	r.InstallID = claim.InstallID
	if o.guide.Loopback() {
		r.Guide = o.guide.Origin()
	}
	for _, s := range o.manifest.Servers {
		r.Servers = append(r.Servers, installs.Server{
			Name: s.Name, Role: s.Role, URL: s.URL, Fingerprint: installs.Fingerprint(claim.Tokens[s.Role]),
			Tools: s.ExpectedTools, FirstCall: s.FirstCall,
		})
	}
	return r
}

func newRecord(agent clients.Agent, issued time.Time) installs.Record {
	expires := issued.Add(contract.TokenLifetime).UTC().Truncate(time.Second)
	return installs.Record{Agent: agent.Ref(), Config: agent.Config.Path, Expires: expires}
}

func (in *Installer) fetchManifest(ctx context.Context, guide contract.Guide) (*contract.Manifest, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, guide.ManifestURL(), nil)
	if err != nil {
		return nil, err
	}
	client := httpx.New(httpx.Options{Transport: in.Transport, SameOriginRedirects: true})
	reply, err := httpx.Fetch(client, req, contract.MaxManifest)
	switch {
	case errors.Is(err, httpx.ErrTooLarge):
		return nil, fault.Refused.Errorf("the manifest is refused: %w", err)
	case err != nil:
		return nil, err
	case reply.Status == http.StatusOK:
		return contract.ParseManifest(guide, reply.Body)
	case reply.Status >= 500 || reply.Status == http.StatusTooManyRequests || reply.Status == http.StatusForbidden:
		return nil, fault.Unreachable.Errorf("%s answers HTTP %d", guide.ManifestURL(), reply.Status).
			Hint("the guide needs no sign-in, so it is down or a filter blocks it; try again, then ask its operator")
	}
	return nil, fault.Refused.Errorf("%s has no manifest (HTTP %d)", guide.ManifestURL(), reply.Status).
		Hint("check the guide's URL")
}
