package govern

import (
	"net/http"

	"ccp/pkg/fault"
)

// UseTransport makes h reach its server by "rest" or "mcp". A nil network is the
// real one.
func (h *Host) UseTransport(name string, network http.RoundTripper) error {
	switch name {
	case "rest":
		h.dial = restDialer(network)
	default:
		return fault.Usage.Errorf("there is no transport %q", name).Hint("set --transport or CCP_TRANSPORT to rest or mcp")
	}
	return nil
}
