package clients

import (
	"net/url"
	"path"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"ccp/pkg/policy"
)

// AsListing makes c, which reads one folder, a search of it for file names. That reads
// no file, so it counts only against the paths that the pattern spells out: "**/.env*"
// is aimed at .env, and "**/*" at nothing.
func (a Agent) AsListing(c policy.Call, pattern string) policy.Call {
	const maxBraces = 12 // each may double the number of patterns
	if strings.Count(pattern, "{") > maxBraces || strings.Contains(pattern, "..") {
		return c
	}
	dir := c.Paths[0]
	c.Paths = nil
	word := &syntax.Word{Parts: []syntax.WordPart{&syntax.Lit{Value: pattern}}}
	syntax.SplitBraces(word)
	for _, choice := range expand.Braces(word) {
		c.Paths = append(c.Paths, a.PathFrom(dir, choice.Lit()))
		folder, name := path.Split(choice.Lit())
		if bare := strings.Trim(name, "*"); bare != name && strings.Trim(bare, ".") != "" {
			c.Paths = append(c.Paths, a.PathFrom(dir, folder+"*/"+bare))
		}
	}
	return c
}

// localPath returns the file that a path or a URL names, if it names one.
func localPath(source string) (string, bool) {
	u, err := url.Parse(source)
	if err != nil || len(u.Scheme) < 2 { // one letter is a drive
		return source, source != ""
	}
	return u.Path, u.Scheme == "file"
}
