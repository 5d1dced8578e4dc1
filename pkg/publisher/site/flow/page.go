package flow

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/url"
	"strings"
)

const pagePath = "/credential-input/"

// pageURL finds the page in a result, in a field whose name ends in "url".
func (d document) pageURL() string {
	return text(d.sole(func(key string, v json.RawMessage) bool {
		return v[0] == '"' && strings.HasSuffix(strings.ToLower(key), "url")
	}))
}

// checkPage returns the submission token of a URL that is exactly the deployer's
// page for this project and reference. Its errors quote nothing of the URL.
func checkPage(page, deployer, project, credentialRef string) (token string, err error) {
	u, err := url.Parse(page)
	endpoint, endpointErr := url.Parse(deployer)
	address, fragment, _ := strings.Cut(page, "#")
	switch {
	case err != nil || strings.ContainsFunc(page, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`\"<>`, r) }):
		return "", errors.New("it is not a plain URL")
	case endpointErr != nil || u.User != nil || u.Host == "" || origin(u) != origin(endpoint):
		return "", errors.New("its origin is not the deployer's")
	case strings.Contains(address, "?"):
		return "", errors.New("it has a query")
	case u.EscapedPath() != pagePath:
		return "", errors.New("its path is not " + pagePath)
	}
	values, err := url.ParseQuery(fragment)
	switch token = values.Get("submissionToken"); {
	case err != nil || len(values) != 3 || strings.Count(fragment, "&") != 2 || strings.Contains(fragment, "#") || token == "":
		return "", errors.New("its fragment does not have exactly the contract's three parameters")
	case values.Get("projectName") != project || values.Get("credentialRef") != credentialRef:
		return "", errors.New("it is for another project or reference")
	}
	return token, nil
}

func origin(u *url.URL) [3]string {
	port := "443"
	if u.Scheme == "http" {
		port = "80"
	}
	return [3]string{u.Scheme, strings.ToLower(u.Hostname()), cmp.Or(u.Port(), port)}
}
