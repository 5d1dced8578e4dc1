package signin

import (
	"encoding/json"
	"slices"
	"strings"
	"unicode"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const offlineAccess = "offline_access"

// scopes picks the least that the server is known to need.
func (v *serverInfo) scopes(write bool) []string {
	needed := strings.Fields(v.challenge["scope"])
	if len(needed) > 0 && !write {
		return needed
	}
	if len(toolScopes(v.tools, true)) > 0 {
		return union(needed, toolScopes(v.tools, write))
	}
	for _, scope := range v.resource.ScopesSupported {
		reads := hasWord(scope, "read", "readonly", "view", "openid") && !hasWord(scope, "write", "delete", "manage")
		if (reads || write) && !hasWord(scope, "admin") && scope != offlineAccess {
			needed = append(needed, scope)
		}
	}
	return needed
}

func hasWord(scope string, words ...string) bool {
	parts := strings.FieldsFunc(strings.ToLower(scope), func(r rune) bool { return !unicode.IsLetter(r) })
	return slices.ContainsFunc(parts, func(part string) bool { return slices.Contains(words, part) })
}

// toolScopes returns the scopes that tools declare, those of writing tools only if write is set.
func toolScopes(tools []*mcp.Tool, write bool) (scopes []string) {
	for _, tool := range tools {
		if !write && (tool.Annotations == nil || !tool.Annotations.ReadOnlyHint) {
			continue
		}
		var schemes []struct{ Scopes []string }
		data, _ := json.Marshal(tool.Meta["securitySchemes"]) // It came from JSON.
		_ = json.Unmarshal(data, &schemes)                    // Any other shape declares nothing.
		for _, scheme := range schemes {
			scopes = append(scopes, scheme.Scopes...)
		}
	}
	return scopes
}

// union returns the words of the lists, sorted, each once.
func union(lists ...[]string) []string {
	words := strings.Fields(strings.Join(slices.Concat(lists...), " "))
	slices.Sort(words)
	return slices.Compact(words)
}

// plainWord reports whether outside text can go into a command that the user is told to run.
func plainWord(text string) bool {
	return text != "" && text[0] != '-' && len(text) <= 200 && !strings.ContainsFunc(text, func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(":._/-", r)
	})
}
