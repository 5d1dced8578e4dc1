package enforce

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"ccp/manifests"
	"ccp/pkg/base/fault"
	"ccp/pkg/policy"
)

const starter = `# The strictest matching rule wins: deny, approve, confirm, allow. A call that
# matches none is allowed. 'ccp policy check' shows which rule decides a call.

# [[rule]]
# command = "git push --force"
# action = "deny"
# reason = "A force push can destroy other people's work."

# [[rule]]
# path = ["~/.ssh/**", ".env"]
# action = "deny"

# [[rule]]
# server = "crm"
# tool = "delete_*"
# action = "confirm"
`

// Starter returns a first local policy, and a table that takes in a preset, if one
// is named. A table that needs more from the user before it loads is commented out.
func Starter(preset string) (text, table string, active bool, err error) {
	if preset == "" {
		return starter, "", false, nil
	}
	if !slices.Contains(manifests.Presets(), preset) {
		return "", "", false, fault.Usage.Errorf("there is no preset %q", preset).Hint("there are: %s", strings.Join(manifests.Presets(), ", "))
	}
	// The preset's own table names the servers that it is meant for.
	data, _ := manifests.Preset(preset)
	header := cmp.Or(regexp.MustCompile(`(?m)^\[server\..+\]`).FindString(string(data)), "[server."+preset+"]")
	table = fmt.Sprintf("%s\npreset = %q\n", header, preset)
	if _, err := policy.Parse(LocalLayer, policy.File{Data: []byte(table)}); err != nil {
		table = "# " + strings.ReplaceAll(table, "\npreset", "\n# preset")
	} else {
		active = true
	}
	return starter + "\n" + table, table, active, nil
}
