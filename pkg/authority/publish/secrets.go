package publish

import (
	"path"
	"slices"
	"strings"
)

const (
	secretFix      = "remove it: anyone who can reach the server can read a bundle"
	placeholderFix = "; in an example, write <token>, ${VARIABLE} or a run of x"
)

func isSecretName(name string) bool {
	name = strings.ToLower(name)
	if slices.Contains([]string{".example", ".sample", ".template"}, path.Ext(name)) {
		return false // its content is still scanned
	}
	return strings.HasPrefix(name, ".env.") || slices.Contains([]string{
		".env", ".envrc", ".netrc", ".pgpass", ".git-credentials", ".p12", ".pfx", ".jks", ".ppk",
	}, path.Ext(name))
}
