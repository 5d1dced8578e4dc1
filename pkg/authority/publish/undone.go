package publish

import (
	"context"
	"slices"
	"strings"

	"ccp/pkg/authority"
	"ccp/pkg/authority/store"
	"ccp/pkg/frost"
)

// Undone names the files and entries that the release's channel changed after the content of
// another channel was published, and that promoting that content changes again.
func (r *Release) Undone(ctx context.Context, op authority.Operator, versions []store.Version) ([]string, error) {
	source := r.Source.Manifest()
	if r.Source.IsZero() || source.Channel == r.Bundle.Channel() || len(r.Changes) == 0 {
		return nil, nil
	}
	published, err := firstPublished(ctx, op, source, onChannel(versions, source.Channel))
	if err != nil {
		return nil, err
	}
	target := onChannel(versions, r.Bundle.Channel())
	if len(target) == 0 || target[0].Published <= published {
		return nil, nil
	}
	var then Content
	if i := slices.IndexFunc(target, func(v store.Version) bool { return v.Published <= published }); i >= 0 {
		if then, err = Published(ctx, op, target[i]); err != nil {
			return nil, err
		}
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

// firstPublished returns since when a channel has had the content of latest. A rotation or a
// renewed expiry makes a new version of old content.
func firstPublished(
	ctx context.Context, op authority.Operator, latest frost.Manifest, newestFirst []store.Version,
) (frost.Time, error) {
	published := latest.Published
	for _, v := range newestFirst {
		content, err := Published(ctx, op, v)
		if err != nil || !slices.Equal(content.artifacts, latest.Artifacts) {
			return published, err
		}
		published = v.Published
	}
	return published, nil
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
