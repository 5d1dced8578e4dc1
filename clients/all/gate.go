package all

import (
	"net/http"
	"slices"

	"ccp/clients"
	"ccp/pkg/base/host"
	"ccp/pkg/base/httpx"
)

// GateReach is how ccp's own gate connects to a URL. A gate does not know which agent
// started it, so it reads the certificate variables of them all.
func GateReach() clients.Reach {
	r := clients.Reach{
		CAVars: []string{"SSL_CERT_FILE"}, NoProxy: []string{"NO_PROXY", "no_proxy"}, NeverProxiesLocalServers: true,
		HTTPProxy: []string{"HTTP_PROXY", "http_proxy"}, HTTPSProxy: []string{"HTTPS_PROXY", "https_proxy"},
	}
	for _, spec := range Specs() {
		for _, name := range spec.Reach.CAVars {
			if !slices.Contains(r.CAVars, name) {
				r.CAVars = append(r.CAVars, name)
			}
		}
	}
	return r
}

// GateTransport returns the transport for gated servers and their issuers: the given one, or else
// one that trusts what the agents trust. As everywhere, nil is the real network with no additions.
func GateTransport(env host.Env, given http.RoundTripper) http.RoundTripper {
	files := GateReach().CAFiles(env)
	if given != nil || files == nil {
		return given
	}
	return httpx.Trusting(files)
}
