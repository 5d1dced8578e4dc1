package standin

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// The contract gives neither these lifetimes nor the shapes of results.
const (
	pageLifetime    = 10 * time.Minute
	receiptLifetime = 30 * time.Minute
	pagePath        = "/credential-input/"
)

type arguments struct {
	ProjectName, InputRef, CredentialRef, ConfirmationID, RollbackTargetID string

	Receipt json.RawMessage
}

// sites is what the validator and the deployer remember. It needs Publisher.mu.
type sites struct {
	uploads  map[string]release // by inputRef
	receipts map[string]receipt // by their JSON
	pages    map[string]*page   // by credentialRef
	projects map[string]*project
}

func newSites() sites {
	return sites{map[string]release{}, map[string]receipt{}, map[string]*page{}, map[string]*project{}}
}

type release struct {
	ProjectName string `json:"projectName"`
	ArtifactID  string `json:"artifactId"`
	DeployedAt  string `json:"deployedAt,omitempty"`
}

type receipt struct {
	release
	expires time.Time
}

type page struct {
	project, token string
	captured       bool
	expires        time.Time
}

type project struct {
	release
	Status       string `json:"status"`
	RecoveryMode string `json:"recoveryMode,omitempty"`

	accepted string    // the receipt of an unfinished deployment
	history  []release // every one that became stable
}

type object = map[string]any

func fingerprint(prefix string, of ...any) string {
	sum := sha256.Sum256(fmt.Appendln(nil, of...))
	return fmt.Sprintf("%s_%x", prefix, sum[:6])
}

// Upload finalises an upload, as an agent would. The same content is the same artifact.
func (p *Publisher) Upload(project, content string) (inputRef, artifactID string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	inputRef, artifactID = "in_"+randomHex(12), fingerprint("art", content)
	p.sites.uploads[inputRef] = release{ProjectName: project, ArtifactID: artifactID}
	return inputRef, artifactID
}

// Release makes content a project's stable site, as someone else would.
func (p *Publisher) Release(project, content string) (artifactID string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.goLive(release{ProjectName: project, ArtifactID: fingerprint("art", content)}).ArtifactID
}

func (p *Publisher) project(name string) *project {
	if p.sites.projects[name] == nil {
		p.sites.projects[name] = &project{}
	}
	return p.sites.projects[name]
}

func (p *Publisher) goLive(r release) *project {
	r.DeployedAt = p.now().UTC().Format(time.RFC3339Nano)
	site := p.project(r.ProjectName)
	*site = project{release: r, Status: "stable", history: append(site.history, r)}
	return site
}

func (p *Publisher) validateSite(a arguments) (any, error) {
	upload, ok := p.sites.uploads[a.InputRef]
	if !ok || upload.ProjectName != a.ProjectName {
		return nil, errors.New("INPUT_NOT_FOUND: this project has no such finalised upload")
	}
	// A client that decodes this and encodes it again spoils the order and the number.
	signed := fmt.Sprintf(`{"signature":"rcpt_%s","serial":9007199254740993}`, randomHex(32))
	p.sites.receipts[signed] = receipt{upload, p.now().Add(receiptLifetime)}
	return object{
		"valid": true, "projectName": a.ProjectName, "artifactId": upload.ArtifactID,
		"receipt": json.RawMessage(signed),
	}, nil
}

func (p *Publisher) createPage(a arguments) (any, error) {
	ref, token := "cred_"+randomHex(12), "submit_"+randomHex(32)
	p.sites.pages[ref] = &page{project: a.ProjectName, token: token, expires: p.now().Add(pageLifetime)}
	fragment := url.Values{"projectName": {a.ProjectName}, "credentialRef": {ref}, "submissionToken": {token}}
	address := strings.TrimSuffix(p.DeployerURL, "/mcp") + pagePath + "#" + fragment.Encode()
	if p.faults.EditPage != nil {
		address = p.faults.EditPage(address)
	}
	return object{"credentialRef": ref, "url": address}, nil
}

func servePage(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Write([]byte(`<!doctype html>
<html lang="en">
<title>Stand-in credential page</title>
<p>This page stands in for the deployer's, and takes no real credentials.
<p><button onclick="fetch('.', {method: 'POST', body: new URLSearchParams(location.hash.slice(1))})
	.then(r => this.textContent = r.ok ? 'Captured' : 'Expired')">Submit</button>
`))
}

// capture takes the page's form, which is the parameters of its fragment.
func (p *Publisher) capture(w http.ResponseWriter, r *http.Request) {
	ref, token := r.PostFormValue("credentialRef"), r.PostFormValue("submissionToken")
	p.mu.Lock()
	defer p.mu.Unlock()
	if page := p.sites.pages[ref]; page != nil && page.token == token && p.now().Before(page.expires) {
		page.captured = true
	} else {
		http.Error(w, "this page is unknown or has expired", http.StatusGone)
	}
}

func (p *Publisher) pageState(a arguments) string {
	switch page := p.sites.pages[a.CredentialRef]; {
	case page == nil || page.project != a.ProjectName:
		return ""
	case page.captured:
		return "captured"
	case p.now().Before(page.expires):
		return "pending"
	}
	return "expired"
}

func (p *Publisher) pageStatus(a arguments) (any, error) {
	if p.pageState(a) == "" {
		return nil, errors.New("CREDENTIAL_REF_NOT_FOUND")
	}
	return object{"credentialRef": a.CredentialRef, "status": p.pageState(a)}, nil
}

// checkReceipt checks a receipt and credentials. An unfinished deployment takes only the
// receipt that it started with, however old.
func (p *Publisher) checkReceipt(a arguments) (release, error) {
	r, issued := p.sites.receipts[string(a.Receipt)]
	switch accepted := p.project(a.ProjectName).accepted; {
	case !issued || r.ProjectName != a.ProjectName || accepted != "" && accepted != string(a.Receipt):
		return release{}, errors.New("RECEIPT_MISMATCH")
	case accepted == "" && !p.now().Before(r.expires):
		return release{}, errors.New("RECEIPT_EXPIRED")
	case p.pageState(a) != "captured":
		return release{}, errors.New("CREDENTIALS_NOT_CAPTURED")
	}
	return r.release, nil
}

func (p *Publisher) readiness(a arguments) (any, error) {
	_, err := p.checkReceipt(a)
	return object{"ready": true}, err
}

func (p *Publisher) planDeployment(a arguments) (any, error) {
	r, err := p.checkReceipt(a)
	changes := []string{"serve " + r.ArtifactID + " as " + a.ProjectName}
	if p.faults.ExtraChange != "" {
		changes = append(changes, p.faults.ExtraChange)
	}
	return object{
		"projectName": a.ProjectName, "artifactId": r.ArtifactID, "changes": changes,
		"confirmationId": fingerprint("conf", changes, a.CredentialRef, p.project(a.ProjectName).release),
		"topology": object{
			"customDomainAbsenceVerified": true,
			"workerRouteAbsence":          "administrator-controlled-assumption",
		},
	}, err
}

func (p *Publisher) deploy(a arguments) (any, error) {
	plan, err := p.planDeployment(a)
	if err != nil {
		return nil, err
	} else if plan.(object)["confirmationId"] != a.ConfirmationID {
		return nil, errors.New("CONFIRMATION_MISMATCH")
	}
	r := p.sites.receipts[string(a.Receipt)].release
	if !p.faults.Stall {
		return p.goLive(r), nil
	}
	site := p.project(a.ProjectName)
	site.release, site.Status, site.RecoveryMode, site.accepted = r, "deploying", "exact-receipt", string(a.Receipt)
	return site, nil
}

func (p *Publisher) status(a arguments) (any, error) {
	if site := p.project(a.ProjectName); site.Status != "" {
		return site, nil
	}
	return nil, errors.New("STATUS_NOT_FOUND: this project has never been deployed")
}

type candidate struct {
	release
	RollbackTargetID string `json:"rollbackTargetId"`
	ConfirmationID   string `json:"confirmationId"`
}

// candidates lists the earlier releases, newest first.
func (site *project) candidates() []candidate {
	list := []candidate{}
	for _, r := range slices.Backward(site.history) {
		if r != site.release {
			list = append(list, candidate{r, fingerprint("target", r), fingerprint("conf", r, site.release)})
		}
	}
	return list
}

func (p *Publisher) planRollback(a arguments) (any, error) {
	current, err := p.status(a)
	return object{"current": current, "candidates": p.project(a.ProjectName).candidates()}, err
}

func (p *Publisher) rollBack(a arguments) (any, error) {
	for _, c := range p.project(a.ProjectName).candidates() {
		if c.RollbackTargetID == a.RollbackTargetID && c.ConfirmationID == a.ConfirmationID {
			return p.goLive(c.release), nil
		}
	}
	return nil, errors.New("CONFIRMATION_MISMATCH")
}
