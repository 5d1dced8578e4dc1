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
		reads := hasWord(scope, "read", "readonly", "view", "openid") && !namedForWriting(scope)
		if (reads || write) && !hasWord(scope, "admin") && scope != offlineAccess {
			needed = append(needed, scope)
		}
	}
	return needed
}

// neutralScopes returns the supported scopes that are not named for writing, if the server
// tells no other way what it needs. Google, Entra and Okta refuse a login with no scope.
func (v *serverInfo) neutralScopes() []string {
	if v.challenge["scope"] != "" || len(toolScopes(v.tools, true)) > 0 ||
		len(without(v.scopes(false), []string{"openid"})) > 0 {
		return nil
	}
	return slices.DeleteFunc(without(v.resource.ScopesSupported, nil), namedForWriting)
}

func namedForWriting(scope string) bool {
	return hasWord(scope, "write", "readwrite", "delete", "manage", "modify", "send", "admin")
}

// grantedScopes reads a token's scopes, which GitHub and Slack separate with commas.
func grantedScopes(text string, asked []string) []string {
	scopes := strings.Fields(text)
	for i, scope := range scopes {
		if !slices.Contains(asked, scope) {
			scopes[i] = strings.ReplaceAll(scope, ",", " ")
		}
	}
	return union(scopes)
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

// wordOr returns outside text for such a command, or else a placeholder.
func wordOr(text, placeholder string) string {
	if plainWord(text) {
		return text
	}
	return placeholder
}
