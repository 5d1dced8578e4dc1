package mcpconn

import (
	"crypto/x509"
	"errors"
	"net/http"
	"net/url"
	"os"
	"strings"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/base/httpx"
)

// AgentSettings are how an agent reaches one server, where that differs from ccp's own way.
type AgentSettings struct {
	Label string
	// Env is what the agent passes on to a program, before the entry's own variables.
	Env host.Env

	Proxy      *url.URL // nil for none
	ProxyVar   string   // the variable that names Proxy
	NoProxyVar string   // the variable that lists the hosts to reach without it

	CAFiles []string // trusted beside the system's certificate authorities
	CAVar   string   // the variable in which to name such a file
	// CASettings are the variables that name those files.
	CASettings []CASetting

	// VarFiles maps a variable to the agent's file that sets it, over the shell's value.
	VarFiles map[string]string
}

// A CASetting is a variable that names a file of certificate authorities, and that file's full path.
type CASetting struct{ Var, Value, Path string }

// Where says where a variable must be set for the agent to use it.
func (a *AgentSettings) Where(name string) string {
	if file := a.VarFiles[name]; file != "" {
		return "in " + file + ", which overrides the shell"
	}
	return "in the environment that starts " + a.Label
}

// proxySource names the variable that sets the proxy, and the file that sets the variable.
func (a *AgentSettings) proxySource() string {
	if file := a.VarFiles[a.ProxyVar]; file != "" {
		return a.ProxyVar + " in " + file
	}
	return a.ProxyVar
}

// configure gives a transport the agent's proxy and certificate authorities.
func (a *AgentSettings) configure(transport *http.Transport) {
	transport.Proxy = http.ProxyURL(a.Proxy)
	httpx.Trust(transport, a.CAFiles)
}

// ProxyTakesLoopback returns the failure of a server on this machine whose requests the agent gives to
// a proxy. It is nil for any other server.
func (t Target) ProxyTakesLoopback() *fault.Error {
	u, err := url.Parse(t.URL)
	if err != nil || t.Agent == nil || t.Agent.Proxy == nil || !httpx.IsLoopback(u) {
		return nil
	}
	a := t.Agent
	return t.fail(&Error{Stage: Network},
		"%s sends requests for %s, which is on this machine, to the proxy %s from %s",
		a.Label, u.Host, a.Proxy.Host, a.proxySource()).Hint("%s", a.bypassStep(u))
}

func (a *AgentSettings) bypassStep(u *url.URL) string {
	return "set " + a.NoProxyVar + " to include " + u.Hostname() + ", " + a.Where(a.NoProxyVar)
}

// explain restates the failure of a request in terms of the agent's settings, or returns it as it is.
func (a *AgentSettings) explain(u *url.URL, stage Stage, err error) error {
	switch {
	case a == nil:
	case errors.As(err, new(x509.UnknownAuthorityError)) && a.CAVar != "":
		return fault.Unreachable.Errorf("%s", err.Error()).Hint("%s", a.TrustStep())
	case stage == Network && a.Proxy != nil:
		return fault.Unreachable.Errorf("%s (%s uses the proxy %s from %s)", err.Error(), a.Label, a.Proxy.Host,
			a.ProxyVar).Hint("correct %s, or %s", a.proxySource(), a.bypassStep(u))
	}
	return err
}

// TrustStep tells the user how to have the agent trust a private certificate authority.
func (a *AgentSettings) TrustStep() string {
	for _, s := range a.CASettings {
		if flaw := s.flaw(); flaw != "" {
			return s.Var + " " + flaw + "; give it the full path of your company's CA, " + a.Where(s.Var)
		}
	}
	return "set " + a.CAVar + " to the file of your company's CA, " + a.Where(a.CAVar)
}

// flaw says why the file yields no certificate authority, or is "" if it yields one.
func (s CASetting) flaw() string {
	pem, err := os.ReadFile(s.Path)
	switch {
	case err != nil && strings.HasPrefix(s.Value, "~"):
		return "starts with ~, which only a shell expands"
	case err != nil && strings.Contains(s.Value, "-----BEGIN"): // which may include a private key
		return "holds PEM text in place of a file's name"
	case errors.Is(err, os.ErrNotExist):
		return "names " + s.Path + ", which does not exist"
	case err != nil:
		return "names " + s.Path + ", which cannot be read"
	case !x509.NewCertPool().AppendCertsFromPEM(pem):
		return "names " + s.Path + ", which holds no PEM certificate"
	}
	return ""
}
