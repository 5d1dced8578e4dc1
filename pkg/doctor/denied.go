package doctor

import (
	"slices"

	"ccp/pkg/base/check"
	"ccp/pkg/base/ui"
	"ccp/pkg/policy"
)

// denied names each rule that denies some of a server's tools whatever the arguments.
func (c *Checker) denied(s subject, tools []string) []check.Result {
	var rules []policy.Source
	names := map[policy.Source][]string{}
	for _, tool := range tools {
		if d, hidden := c.Policy.Hidden(s.name, tool); hidden {
			if !slices.Contains(rules, d.Rule) {
				rules = append(rules, d.Rule)
			}
			names[d.Rule] = append(names[d.Rule], tool)
		}
	}
	var results []check.Result
	for _, rule := range rules {
		results = append(results, check.Policy.Is(check.Warn, "the rule at %v denies %s, and a gate hides what is denied", rule, ui.Some(names[rule], 5)).
			Do("if that is not meant, have the rule changed in the %s policy", rule.Layer))
	}
	return results
}
