package rollout

import (
	"os"
	"slices"

	"ccp/clients"
	"ccp/pkg/base/safefile"
	"ccp/pkg/plan"
)

// keepEarlierHomes lists, in a shared folder, each home whose entry names its own ccp, as those
// of a release without the launcher do. That entry blocks this home and must go, and the launcher
// then guards that home in its place. Once it is upgraded, the home lists itself.
func (m Machine) keepEarlierHomes(t agentRun, entries []plan.Item) error {
	hook, recorded := m.Hook(), t.ledger.Owned(ownedIn(plan.Hook, t.agent))
	if m.Env.OS == "windows" || t.agent.HookDir() == "" || t.ledger.Moved || t.ledger.Copied {
		return nil
	}
	if own := t.agent.EarlierHome(m.Home).File; clients.Exists(own) {
		if err := os.Remove(own); err != nil {
			return err
		}
	}
	if host, ok := t.agent.Client.(clients.PluginHost); ok {
		folder := t.agent.HookSlot(plan.File{Path: t.agent.HookDir()})
		entries = append(entries, plan.Item{Slot: folder, Mark: host.PluginCommand(t.agent)})
	}
	for _, it := range entries {
		other, ok := hook.EarlierHomeIn(t.agent, it.Mark)
		// This home may have written such an entry itself, before its CCP_HOME was moved.
		isOwn := func(r plan.Record) bool { return r.Name == "" && r.File.Path == it.File.Path }
		if !ok || slices.ContainsFunc(recorded, isOwn) {
			continue
		}
		if err := safefile.Write(other.File, []byte(other.Text()), 0o644); err != nil {
			return err
		}
		t.out.notice("%s is shared with an older ccp in %s; upgrade that one, since "+
			"each of its pulls blocks calls here until you run 'ccp pull'", t.agent.Dir, other.CCPHome)
	}
	return nil
}

func isForEarlierHome(s plan.Slot) bool { return s.Name == clients.ForEarlierHome }
