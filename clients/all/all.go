// Package all lists the agents that ccp knows.
package all

import (
	"slices"
	"strings"
	"sync"

	"ccp/clients"
	"ccp/clients/claude"
	"ccp/clients/codex"
	"ccp/clients/hermes"
	"ccp/clients/openclaw"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/home"
)

// Clients returns every client.
func Clients() []clients.Client {
	return []clients.Client{codex.Client{}, claude.Client{}, hermes.Client{}, openclaw.Client{}}
}

// IDs returns every client id.
func IDs() []string { return slices.Clone(ids()) }

var ids = sync.OnceValue(func() []string {
	var ids []string
	for _, c := range Clients() {
		ids = append(ids, c.Spec().ID)
	}
	return ids
})

// Get returns the client with this id.
func Get(id string) (clients.Client, error) {
	i := slices.Index(IDs(), id)
	if i < 0 {
		return nil, fault.Usage.Errorf("there is no client %q", id).Hint("use one of: %s", strings.Join(IDs(), ", "))
	}
	return Clients()[i], nil
}

// Named locates the agents with these ids, each once.
func Named(env host.Env, ids []string, profile string) ([]clients.Agent, error) {
	var agents []clients.Agent
	for i, id := range ids {
		if slices.Index(ids, id) < i {
			continue
		}
		c, err := Get(id)
		if err != nil {
			return nil, err
		}
		a, err := clients.Find(c, env, profile)
		if err != nil {
			return nil, err
		}
		agents = append(agents, a)
	}
	return agents, nil
}

// Detected returns the agents that this user seems to use.
func Detected(env host.Env, profile string) []clients.Agent {
	var agents []clients.Agent
	for _, c := range Clients() {
		if a, err := clients.Find(c, env, profile); err == nil && a.Detected() {
			agents = append(agents, a)
		}
	}
	return agents
}

// Resolve locates an agent where it was when ref was made.
func Resolve(env host.Env, ref home.AgentRef) (clients.Agent, error) {
	c, err := Get(ref.Client)
	if err != nil {
		return clients.Agent{}, err
	}
	return clients.Find(c, env.Without(c.Spec().Vars...).With(ref.Vars...), ref.Profile)
}
