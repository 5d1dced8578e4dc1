package plan

import "strings"

const pluginPrefix = "plugin:"

// Plugin returns the owner of the entries of a server that the user added.
func Plugin(name string) Owner { return Owner(pluginPrefix + name) }

// IsPlugin reports whether o came from [Plugin].
func (o Owner) IsPlugin() bool { return strings.HasPrefix(string(o), pluginPrefix) }
