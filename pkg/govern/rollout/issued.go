package rollout

import (
	"ccp/clients"
	"ccp/pkg/plan"
)

// IssuedItems returns the entries that hold a publisher's token, in a file shaped like the agent's config.
func IssuedItems(agent clients.Agent, path string) []plan.Item {
	doc, err := plan.Load(path, agent.Config.Format)
	if err != nil {
		return nil
	}
	dialect := agent.Spec().Dialect
	var items []plan.Item
	for _, name := range doc.Keys(dialect.Servers) {
		entry, _ := doc.Get(dialect.At(name))
		if s := dialect.Read(name, clients.Map(entry)); isIssued(s) {
			item := agent.ServerItems(plan.Publisher, s.WithToken(s.Token()))[0]
			item.Value = entry
			items = append(items, item)
		}
	}
	return items
}
