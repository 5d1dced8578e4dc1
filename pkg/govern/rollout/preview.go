package rollout

import "ccp/pkg/plan"

// PreviewHooks returns how an enrolment would register the hook with the agents on
// the machine, and the named ones. It contacts nobody and writes nothing.
func (m Machine) PreviewHooks(clientIDs []string) ([]plan.Step, error) {
	choice, err := m.Choose(clientIDs, true)
	if err != nil {
		return nil, err
	}
	var items []plan.Item
	for _, agent := range choice.Agents {
		own, err := agent.HookItems(agent, m.Hook())
		if err != nil {
			return nil, err
		}
		items = append(items, own...)
	}
	return plan.Preview(m.Home, func(plan.Slot) bool { return false }, items)
}
