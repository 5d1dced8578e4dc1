package site

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/httpx"
	"ccp/pkg/base/secret"
)

// obtainCredentials returns nil once the user has entered credentials on the deployer's page.
func (d *deployment) obtainCredentials(ctx context.Context) error {
	// A page's URL is not stored, so an earlier page that is still waiting is replaced.
	if d.journal.CredentialRef != "" {
		if entered, err := d.credentialsEntered(ctx); entered || err != nil {
			return err
		}
	}
	page, err := d.createPage(ctx)
	if err != nil {
		return err
	}
	entered, err := d.awaitCredentials(ctx, page)
	switch {
	case entered || err != nil:
		return err
	case d.terminal:
		return fault.Failed.Errorf("no credentials were entered within %v", d.wait).
			Hint("run '%s' to resume", d.resumeCommand())
	}
	d.printPlan(d.heading(), []string{"The deployer lists the changes only once credentials are entered on its page."})
	return needsTerminal(d.resumeCommand())
}

// createPage returns the checked URL of a new credential page, and saves the page's reference.
func (d *deployment) createPage(ctx context.Context) (secret.Value, error) {
	delete(d.known, "credentialRef")
	result, _, err := d.query(ctx, pageTool)
	if err != nil {
		return secret.Value{}, err
	}
	ref, page := result.text("credentialRef"), result.pageURL()
	if ref == "" || page == "" {
		return secret.Value{}, malformed(pageTool, "one credentialRef and one URL")
	}
	token, err := checkPage(page, d.deployer, d.project, ref)
	if err != nil {
		return secret.Value{}, fault.Refused.Errorf("the credential page was not opened: %w", err).
			Hint("enter your credentials nowhere, and tell the publisher's operator")
	}
	d.secrets = append(d.secrets, token)
	d.journal.CredentialRef = ref
	return secret.New(page), d.saveJournal()
}

// awaitCredentials shows the page's URL on a terminal and opens it in the browser.
// If neither is possible, nobody can see the page, so it does not wait.
func (d *deployment) awaitCredentials(ctx context.Context, page secret.Value) (entered bool, err error) {
	if d.terminal {
		d.console.Notef("Enter your credentials on the deployer's page, and nowhere else:")
		fmt.Fprintf(d.console.Err, "  %s\n", page.Reveal()) // It was checked to be printable ASCII.
	}
	opened, cleanUp := openInBrowser(ctx, d.env, page)
	defer cleanUp()
	if opened {
		d.console.Notef("The deployer's credential page is opening in your browser.")
	} else if !d.terminal {
		return d.credentialsEntered(ctx)
	}
	d.console.Notef("Waiting up to %v for the credentials.", d.wait)
	return d.poll(ctx, func() (bool, error) { return d.credentialsEntered(ctx) })
}

func (d *deployment) credentialsEntered(ctx context.Context) (bool, error) {
	r, err := d.call(ctx, pageStatusTool)
	if err != nil {
		return false, err
	}
	if r.errorMentions("expired") || r.errorMentions("not_found") {
		return false, errPageExpired
	}
	result, err := d.result(pageStatusTool, r, "credentialRef")
	if err != nil {
		return false, err
	}
	switch result.state() {
	case "":
		return false, malformed(pageStatusTool, "one status")
	case "expired":
		return false, errPageExpired
	}
	return result.state() == "captured", nil
}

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
	unsafe := func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`\"<>`, r) }
	switch {
	case err != nil || strings.ContainsFunc(page, unsafe):
		return "", errors.New("it is not a plain URL")
	case endpointErr != nil || u.User != nil || u.Host == "" || httpx.Origin(u) != httpx.Origin(endpoint):
		return "", errors.New("its origin is not the deployer's")
	case strings.Contains(address, "?"):
		return "", errors.New("it has a query")
	case u.EscapedPath() != pagePath:
		return "", errors.New("its path is not " + pagePath)
	}
	values, err := url.ParseQuery(fragment)
	token = values.Get("submissionToken")
	hasThree := len(values) == 3 && strings.Count(fragment, "&") == 2 && !strings.Contains(fragment, "#")
	switch {
	case err != nil || !hasThree || token == "":
		return "", errors.New("its fragment does not have exactly the contract's three parameters")
	case values.Get("projectName") != project || values.Get("credentialRef") != credentialRef:
		return "", errors.New("it is for another project or reference")
	}
	return token, nil
}
