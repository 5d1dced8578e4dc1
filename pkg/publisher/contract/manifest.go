package contract

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/secret"
	"ccp/pkg/plan/splice"
)

// The two roles, which name a [Server] and its token in a [Claim].
const (
	Validator = secret.Validator
	Deployer  = secret.Deployer
)

// maxToolTimeout is the longest delay, in whole seconds, that the timers of a
// JavaScript agent can hold. The contract sets no upper limit.
const maxToolTimeout = (1<<31 - 1) / 1000

// A Manifest is a publisher's manifest that has passed every rule of shape and
// trust. That vouches for its endpoints alone: the argv, templates and text in
// it are still untrusted.
type Manifest struct {
	PairID  string
	Servers []Server // the validator, then the deployer
	Clients []Client // one for each of [ClientIDs]
}

// A Server is one of the publisher's two MCP servers.
type Server struct {
	Name, Role, URL string
	Placeholder     string        // stands for this role's token in a template, braces included
	ToolTimeout     time.Duration // at most 24 days
	FirstCall       string
	ExpectedTools   []string
}

// A Client is what the publisher says about one agent. Its configLocations and
// installArgv are left out, as ccp must not act on them.
type Client struct {
	ID               string
	Detect, Verify   [][]string
	Format, Template string
	Reload           string
}

// ParseManifest checks data, which g served, against the contract. Every error
// is a [fault.Refused].
func ParseManifest(g Guide, data []byte) (*Manifest, error) {
	refuse := func(err error, hint string) (*Manifest, error) {
		return nil, fault.Refused.Errorf("refused the manifest at %s: %w", g.ManifestURL(), err).Hint("%s", hint)
	}
	const report = "report this to the publisher's operator"

	if len(data) > MaxManifest {
		return refuse(fmt.Errorf("it is larger than %d bytes", MaxManifest), report)
	}
	doc, err := decode(data)
	if err != nil {
		return refuse(err, report)
	}
	// Another version may have another shape, and the version is the real cause.
	if err := checkVersions(doc); err != nil {
		return refuse(err, "ask the publisher's operator which release of ccp to use")
	}
	if m := manifestRule()(doc); m != nil {
		return refuse(m, report)
	}
	pair, err := g.trustedPair(doc)
	if err != nil {
		return refuse(err, report)
	}
	return newManifest(doc, pair), nil
}

// ClientIDs returns the agents that the contract names. A code serves no other.
func ClientIDs() []string { return []string{"codex", "claude", "hermes", "openclaw"} }

// Client returns the entry for an agent, or the zero Client if id names none.
func (m *Manifest) Client(id string) Client {
	if i := slices.IndexFunc(m.Clients, func(c Client) bool { return c.ID == id }); i >= 0 {
		return m.Clients[i]
	}
	return Client{}
}

// ClaimURL returns the one place that a code may be sent to, on the deployer's
// origin. A claim must follow no redirect.
func (m *Manifest) ClaimURL() string {
	return strings.TrimSuffix(m.Servers[1].URL, "/mcp") + ClaimPath
}

// decode parses strict JSON. It refuses duplicate keys, which two readers may
// resolve differently.
func decode(data []byte) (any, error) {
	if len(bytes.TrimFunc(data, isPadding)) == 0 {
		return nil, errors.New("it is empty")
	}
	doc, err := splice.Parse(splice.JSON, data)
	if err != nil {
		return nil, fmt.Errorf("it is not valid JSON: %w", err)
	}
	v, dup := doc.Whole()
	if dup != nil {
		return nil, fmt.Errorf("it has a duplicate key: %w", dup)
	}
	return v, nil
}

func checkVersions(doc any) error {
	var differ []string
	for _, v := range []struct {
		name  string
		found any
		known string
	}{
		{"contract version", at(doc, "contractVersion"), ContractVersion},
		{"claim contract version", at(doc, "credentials", "claim", "contractVersion"), ContractVersion},
		{"schema version", at(doc, "schemaVersion"), schemaVersion},
		{"release", at(doc, "product", "release"), Release},
	} {
		if found, ok := v.found.(string); ok && found != v.known {
			differ = append(differ,
				fmt.Sprintf("its %s is %s, but this ccp supports %q", v.name, quote(found), v.known))
		}
	}
	if differ != nil {
		return errors.New(strings.Join(differ, "; "))
	}
	return nil
}

// trustedPair returns the endpoint pair of a well-shaped manifest, if g may
// name it.
func (g Guide) trustedPair(doc any) (any, error) {
	pairs := at(doc, "trust", "endpointPolicy", "allowedEndpointPairs").([]any)
	if len(pairs) != 1 {
		return nil, fmt.Errorf("it must list exactly one endpoint pair, not %d", len(pairs))
	}
	pair := pairs[0]
	for _, role := range []string{Validator, Deployer} {
		url := str(pair, role)
		if err := g.checkEndpoint(url); err != nil {
			return nil, fmt.Errorf("the %s endpoint %s %w", role, quote(url), err)
		}
	}
	if id := str(pair, "id"); !g.Loopback() && id != "production" {
		return nil, fmt.Errorf(`the endpoint pair of a production guide must be named "production", not %s`, quote(id))
	}
	return pair, nil
}

// newManifest reads a document that has passed manifestRule, which is why its
// type assertions hold.
func newManifest(doc, pair any) *Manifest {
	server := func(v any) Server {
		seconds, _ := number(at(v, "toolTimeoutSeconds"))
		return Server{
			Name:          str(v, "name"),
			Role:          str(v, "role"),
			URL:           str(pair, str(v, "endpointPairKey")),
			Placeholder:   "{{" + str(v, "authCredential") + "}}",
			ToolTimeout:   time.Duration(min(seconds, maxToolTimeout)) * time.Second,
			FirstCall:     str(v, "firstCall"),
			ExpectedTools: strs(at(v, "expectedTools")),
		}
	}
	client := func(v any) Client {
		return Client{
			ID:       str(v, "id"),
			Detect:   convert(at(v, "detectionCommands"), strs),
			Verify:   convert(at(v, "verifyArgv"), strs),
			Format:   str(v, "configTemplate", "format"),
			Template: str(v, "configTemplate", "content"),
			Reload:   str(v, "reload"),
		}
	}
	return &Manifest{
		PairID:  str(pair, "id"),
		Servers: convert(at(doc, "servers"), server),
		Clients: convert(at(doc, "supportedClients"), client),
	}
}

// at returns the value under keys, or nil if there is none.
func at(v any, keys ...string) any {
	for _, key := range keys {
		obj, _ := v.(map[string]any)
		v = obj[key]
	}
	return v
}

// str returns the string under keys, or "" if there is none.
func str(v any, keys ...string) string {
	s, _ := at(v, keys...).(string)
	return s
}

func strs(v any) []string { return convert(v, func(item any) string { return str(item) }) }

func convert[T any](array any, f func(any) T) []T {
	var out []T
	for _, item := range array.([]any) {
		out = append(out, f(item))
	}
	return out
}
