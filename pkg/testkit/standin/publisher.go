// Package standin runs, on loopback, the outside services that ccp talks to.
// Only ccp-demo and tests import it.
//
// The publisher is written from the contract and shares no checking code with
// ccp, so that one mistake cannot hide another.
package standin

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"ccp/manifests"
	"ccp/pkg/publisher/contract"
)

// pairID names the publisher's endpoint pair.
const pairID = "production"

// A Publisher is a guide, a claim endpoint and two MCP servers. Its methods are
// safe for concurrent use.
type Publisher struct {
	URL          string // the guide's origin, for ccp install
	ValidatorURL string
	DeployerURL  string

	guide, validator, deployer httpServer
	manifest                   []byte

	mu     sync.Mutex
	faults Faults
	skew   time.Duration
	codes  map[string]*code
	tokens map[string]token
	claims []Claim
	calls  []Call
	sites  sites
}

// Faults are the ways in which a Publisher departs from its default, which is
// the zero value.
type Faults struct {
	EditManifest     func([]byte) []byte // rewrites the manifest before it is served
	RedirectManifest string              // a URL or path; the guide also serves the manifest at MovedManifestPath

	Claim       ClaimFault
	DuringClaim func() // runs once a claim is recorded, before it is answered

	Revisions     []string // the MCP revisions to speak, in place of 2026-07-28 back to 2025-06-18
	RejectTokens  bool     // answer every MCP request with a 401 that echoes its token
	MissingTool   string   // leave this tool out
	FailFirstCall bool     // answer each server's first call with a tool error

	Answers     map[string]string   // by tool: its answer, in place of running it; "error: " starts an error
	Require     map[string]string   // by tool: one more required argument
	LoseReply   string              // run this tool, then close the connection without a reply
	Stall       bool                // leave a deployment unfinished, in the recovery mode exact-receipt
	EditPage    func(string) string // rewrites a credential page's URL
	ExtraChange string              // one more line in every plan
}

// MovedManifestPath is a target for a same-origin [Faults.RedirectManifest].
const MovedManifestPath = "/moved/mcp-install.json"

// StartPublisher starts a publisher on three free ports of 127.0.0.1.
func StartPublisher() (*Publisher, error) { return StartPublisherAt(anyPort, anyPort, anyPort) }

// StartPublisherAt starts a publisher whose three servers listen on the given addresses.
func StartPublisherAt(guideAddr, validatorAddr, deployerAddr string) (*Publisher, error) {
	p := &Publisher{codes: map[string]*code{}, tokens: map[string]token{}, sites: newSites()}
	p.guide.addr, p.validator.addr, p.deployer.addr = guideAddr, validatorAddr, deployerAddr
	guide, validator, deployer := http.NewServeMux(), http.NewServeMux(), http.NewServeMux()
	p.guide.handler, p.validator.handler, p.deployer.handler = guide, validator, deployer
	if err := errors.Join(p.guide.start(), p.validator.start(), p.deployer.start()); err != nil {
		p.Close()
		return nil, fmt.Errorf("start the stand-in publisher: %w", err)
	}
	p.URL = "http://" + p.guide.addr
	p.ValidatorURL = "http://" + p.validator.addr + "/mcp"
	p.DeployerURL = "http://" + p.deployer.addr + "/mcp"
	p.manifest = []byte(strings.NewReplacer(
		"https://validator.example.com/mcp", p.ValidatorURL,
		"https://deployer.example.com/mcp", p.DeployerURL,
	).Replace(string(manifests.Publisher())))

	guide.HandleFunc("GET /{$}", serveGuide)
	guide.HandleFunc("GET "+contract.ManifestPath, p.serveManifest)
	guide.HandleFunc("GET "+MovedManifestPath, p.serveManifest)
	validator.Handle("/mcp", p.mcpHandler(contract.Validator))
	deployer.Handle("/mcp", p.mcpHandler(contract.Deployer))
	deployer.HandleFunc("POST "+contract.ClaimPath, p.serveClaim)
	deployer.HandleFunc("GET "+pagePath+"{$}", servePage)
	deployer.HandleFunc("POST "+pagePath+"{$}", p.capture)
	return p, nil
}

// A Test is the part of testing.TB that a stand-in needs. It keeps package testing out of ccp-demo.
type Test interface {
	Fatal(args ...any)
	Cleanup(func())
}

// StartPublisherFor starts a publisher that ends with the test.
func StartPublisherFor(t Test) *Publisher {
	p, err := StartPublisher()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

// Idle reports whether both MCP servers have handled all that was sent to them, and
// every client has disconnected.
func (p *Publisher) Idle() bool { return p.validator.idle() && p.deployer.idle() }

// Close stops the publisher and drops its connections.
func (p *Publisher) Close() {
	p.guide.stop()
	p.validator.stop()
	p.deployer.stop()
}

// SetFaults replaces the faults, from the next request on.
func (p *Publisher) SetFaults(f Faults) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.faults = f
}

// StopDeployer closes the deployer's port, so that a claim cannot connect.
func (p *Publisher) StopDeployer() { p.deployer.stop() }

// StartDeployer opens the port that [Publisher.StopDeployer] closed.
func (p *Publisher) StartDeployer() error { return p.deployer.start() }

// Advance moves the publisher's clock on, to let codes, tokens, receipts and pages expire.
func (p *Publisher) Advance(d time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.skew += d
}

// Claims returns every claim that arrived, good or bad, oldest first.
func (p *Publisher) Claims() []Claim {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.claims)
}

// Calls returns every MCP request that came with a valid token, oldest first.
func (p *Publisher) Calls() []Call {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.calls)
}

func (p *Publisher) currentFaults() Faults {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.faults
}

// now needs p.mu.
func (p *Publisher) now() time.Time { return time.Now().Add(p.skew) }

func serveGuide(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Write([]byte(`<!doctype html>
<html lang="en">
<title>Stand-in publisher</title>
<h1 id="install">Stand-in publisher</h1>
<p>Run <code>ccp install</code> with this page's address, and paste your access code when asked.
<p>ccp reads <a href="` + contract.ManifestPath + `">the manifest</a>.
`))
}

func (p *Publisher) serveManifest(w http.ResponseWriter, r *http.Request) {
	faults := p.currentFaults()
	if faults.RedirectManifest != "" && r.URL.Path == contract.ManifestPath {
		http.Redirect(w, r, faults.RedirectManifest, http.StatusFound)
		return
	}
	manifest := p.manifest
	if faults.EditManifest != nil {
		manifest = faults.EditManifest(bytes.Clone(manifest))
	}
	w.Header().Set("Content-Type", "application/json")
	w.Write(manifest)
}
