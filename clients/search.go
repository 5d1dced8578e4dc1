package clients

import (
	"net/url"
	"path"
	"strings"

	"ccp/pkg/policy"
)

// AsListing makes c, which reads one folder, a search for the names that match a pattern.
func (a Agent) AsListing(c policy.Call, pattern string) policy.Call {
	// The pattern's plain start may lead anywhere.
	folder, _ := path.Split(pattern[:strings.IndexAny(pattern+"*", "*?[{")])
	c.Paths = []string{a.PathFrom(c.Paths[0], folder+".")}
	c.Search = &policy.Search{Globs: []string{pattern[len(folder):]}, NamesOnly: true}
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
