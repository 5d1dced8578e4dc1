package plugin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/httpx"
	"ccp/pkg/home/plugins"
)

const (
	schema       = "agentsam.plugin-catalog/v1"
	route        = "/catalog/plugins"
	maxCatalog   = 16 << 20
	maxTools     = 5000 // of one plugin
	fetchTimeout = 8 * time.Second
	askOwner     = "ask the catalog's owner to correct that"
)

// A Plugin is a catalog's entry. All its text comes from the catalog.
type Plugin struct {
	Source      string               `json:"source"` // the catalog's URL
	Key         string               `json:"plugin_key"`
	Version     string               `json:"version"`
	Name        string               `json:"display_name"`
	Summary     string               `json:"short_description"`
	Description string               `json:"description"`
	Developer   string               `json:"developer_name"`
	Category    string               `json:"category"`
	Keywords    []string             `json:"keywords"`
	Endpoint    string               `json:"endpoint_url"`
	Transport   string               `json:"transport"`
	Auth        plugins.Auth         `json:"auth_type"`
	Resource    string               `json:"oauth_resource"`
	Scopes      []string             `json:"oauth_scopes"`
	ReadScopes  []string             `json:"read_only_scopes"`
	Tools       []plugins.Permission `json:"tool_permissions"`
}

// Matches reports whether each word is somewhere in p's text, in any case.
func (p Plugin) Matches(words []string) bool {
	parts := append([]string{p.Key, p.Name, p.Summary, p.Description, p.Developer, p.Category}, p.Keywords...)
	for _, t := range p.Tools {
		parts = append(parts, t.ID, t.Title)
	}
	text := strings.ToLower(strings.Join(parts, "\n"))
	return !slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(text, strings.ToLower(w)) })
}

// parseSource takes a catalog's origin or its full route.
func parseSource(text string) (*url.URL, error) {
	u, err := httpx.ParseSecureURL("a catalog's address", strings.TrimSpace(text))
	if err != nil {
		return nil, err
	}
	u.Path, u.RawPath, u.Fragment = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), route)+route, "", ""
	return u, nil
}

// A Listing is what some catalogs hold.
type Listing struct {
	Plugins    []Plugin
	Unreadable []error // one for each source that gave nothing
	Skipped    []error // one for each entry that cannot be used
}

// Fetch reads catalogs side by side. It fails only if an address is bad or none answers.
func Fetch(ctx context.Context, transport http.RoundTripper, sources []string) (Listing, error) {
	var urls []*url.URL
	for _, text := range sources {
		u, err := parseSource(text)
		if err != nil {
			return Listing{}, err
		}
		if !slices.ContainsFunc(urls, func(o *url.URL) bool { return *o == *u }) {
			urls = append(urls, u)
		}
	}
	client := httpx.New(httpx.Options{Transport: transport, Timeout: fetchTimeout, SameOriginRedirects: true})
	each := make([]Listing, len(urls))
	var wg sync.WaitGroup
	for i, u := range urls {
		wg.Go(func() {
			name := httpx.Origin(u) + u.Path // a query may hold a key
			if err := each[i].read(ctx, client, u, name); err != nil {
				each[i].Unreadable = []error{fmt.Errorf("the catalog %s cannot be read: %w", name, err)}
			}
		})
	}
	wg.Wait()
	var all Listing
	for _, l := range each {
		all.Plugins = append(all.Plugins, l.Plugins...)
		all.Unreadable = append(all.Unreadable, l.Unreadable...)
		all.Skipped = append(all.Skipped, l.Skipped...)
	}
	if len(all.Unreadable) == len(urls) {
		return Listing{}, fault.Unreachable.Wrap(errors.Join(all.Unreadable...)).
			Hint("check the address, then try again")
	}
	return all, nil
}

func (l *Listing) read(ctx context.Context, client *http.Client, u *url.URL, name string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return err
	}
	req.Header.Set("Accept", "application/json")
	reply, err := httpx.Fetch(client, req, maxCatalog)
	if err != nil {
		return err
	}
	if reply.Status != http.StatusOK {
		return fmt.Errorf("it answers with HTTP %d", reply.Status)
	}
	var doc struct {
		Schema  string            `json:"schema"`
		Plugins []json.RawMessage `json:"plugins"`
	}
	if json.Unmarshal(bytes.TrimPrefix(reply.Body, []byte("\ufeff")), &doc) != nil {
		return errors.New("it is not a catalog in JSON")
	}
	if doc.Schema != schema {
		return fmt.Errorf("its schema is %.60q, and this ccp knows %s", doc.Schema, schema)
	}
	for i, entry := range doc.Plugins {
		var p Plugin
		err := json.Unmarshal(entry, &p)
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			err = fmt.Errorf("%q cannot be a JSON %s", wrong.Field, wrong.Value)
		} else if err == nil {
			err = p.validate(u)
		}
		if err != nil {
			err = fault.CodeOf(err).Errorf("plugin %d (%.64q) of %s is left out: %v", i+1, p.Key, name, err)
			l.Skipped = append(l.Skipped, &entryError{p.Key, err})
			continue
		}
		p.Source = name
		l.Plugins = append(l.Plugins, p)
	}
	return nil
}

// An entryError is why a catalog's entry cannot be used.
type entryError struct {
	key string
	error
}

func (p Plugin) validate(source *url.URL) error {
	if err := plugins.CheckName(p.Key); err != nil {
		return err
	}
	endpoint, err := httpx.ParseSecureURL("its endpoint_url", strings.TrimSpace(p.Endpoint))
	if err != nil {
		return err
	}
	if httpx.MayBeLocal(endpoint) && !httpx.IsLoopback(source) {
		return errors.New("its endpoint_url may be on this machine, and its catalog is not")
	}
	if len(p.Tools) > maxTools {
		return fmt.Errorf("it names more than %d tools", maxTools)
	}
	named := map[string]bool{}
	for _, t := range p.Tools {
		if t.ID == "" || named[t.ID] {
			return fmt.Errorf("its tool_permissions name %.80q twice, or a tool with no id", t.ID)
		}
		named[t.ID] = true
	}
	return nil
}

// Find returns the one plugin with this key.
func (l Listing) Find(key string) (Plugin, error) {
	var found []Plugin
	var sources []string
	for _, p := range l.Plugins {
		if p.Key == key {
			found, sources = append(found, p), append(sources, p.Source)
		}
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1 && sources[0] == sources[len(sources)-1]:
		return Plugin{}, fault.Refused.Errorf("%s lists %s more than once", sources[0], key).Hint(askOwner)
	case len(found) > 1:
		return Plugin{}, fault.Usage.Errorf("%s is in more than one catalog", key).
			Hint("choose with --catalog and one of: %s", strings.Join(sources, ", "))
	}
	for _, err := range l.Skipped {
		if e, ok := errors.AsType[*entryError](err); ok && e.key == key {
			return Plugin{}, fault.Refused.Wrap(e.error).Hint(askOwner)
		}
	}
	if len(l.Unreadable) > 0 {
		return Plugin{}, fault.Unreachable.Errorf("no catalog that answered has a plugin named %s", key).
			Hint("try again when the others are back")
	}
	return Plugin{}, fault.Usage.Errorf("no catalog has a plugin named %s", key).
		Hint("'ccp mcp catalog' lists the plugins")
}
