package publish

import (
	"context"
	"slices"
	"strings"

	"ccp/pkg/authority"
	"ccp/pkg/authority/store"
	"ccp/pkg/frost"
)

// Undone names the files and entries that the release's channel has changed since it parted from
// the source's channel, and that promoting the source changes again.
func (r *Release) Undone(ctx context.Context, op authority.Operator, versions []store.Version) ([]string, error) {
	source := r.Source.Manifest()
	target := onChannel(versions, r.Bundle.Channel())
	if r.Source.IsZero() || source.Channel == r.Bundle.Channel() || len(r.Changes) == 0 || len(target) == 0 {
		return nil, nil
	}
	upToSource := slices.DeleteFunc(onChannel(versions, source.Channel), func(v store.Version) bool {
		return v.Version > source.Version
	})
	then, err := parting(ctx, op, target, upToSource)
	if err != nil {
		return nil, err
	}
	now, err := Published(ctx, op, target[0])
	if err != nil {
		return nil, err
	}
	since, err := Compare(ctx, op, then, now)
	return overlap(since, r.Diff), err
}

func onChannel(versions []store.Version, channel string) []store.Version {
	return slices.DeleteFunc(slices.Clone(versions), func(v store.Version) bool { return v.Channel != channel })
}

// parting returns the last content that two channels had at the same time. If there was none, it is
// what the target had when the source began. Both lists are newest first.
func parting(ctx context.Context, op authority.Operator, target, source []store.Version) (Content, error) {
	for i, t := range target {
		for j, s := range source {
			if t.Files != s.Files || endedBefore(target, i, s.Published) || endedBefore(source, j, t.Published) {
				continue
			}
			ours, err := Published(ctx, op, t)
			if err != nil {
				return Content{}, err
			}
			theirs, err := Published(ctx, op, s)
			if err != nil || slices.Equal(ours.artifacts, theirs.artifacts) {
				return ours, err
			}
		}
	}
	for _, t := range target {
		if len(source) > 0 && t.Published <= source[len(source)-1].Published {
			return Published(ctx, op, t)
		}
	}
	return Content{}, nil
}

// endedBefore reports whether the next version had replaced the i-th before a time.
func endedBefore(newestFirst []store.Version, i int, at frost.Time) bool {
	return i > 0 && newestFirst[i-1].Published < at
}

// overlap names what both diffs change. Within a policy or the server list that goes by entry and
// key, as a fix is often made in one file on both channels.
func overlap(first, second Diff) (names []string) {
	type key struct{ entry, key string }
	title := func(c RuleChange) string { return strings.TrimSpace(c.Kind+" "+c.Name) + " in " + c.File }
	changed := map[key]bool{}
	for _, c := range first.Changes {
		changed[key{entry: c.Path}] = !hasEntries(c.Path)
	}
	for _, c := range first.Rules {
		for _, k := range c.Keys {
			changed[key{title(c), k.Key}] = true
		}
	}
	for _, c := range second.Rules {
		if slices.ContainsFunc(c.Keys, func(k KeyChange) bool { return changed[key{title(c), k.Key}] }) {
			names = append(names, title(c))
		}
	}
	for _, c := range second.Changes {
		if changed[key{entry: c.Path}] {
			names = append(names, c.Path)
		}
	}
	return slices.Compact(names)
}
