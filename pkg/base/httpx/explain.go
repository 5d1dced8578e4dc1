package httpx

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"ccp/pkg/base/fault"
)

// An Error says why a request got no reply.
type Error struct {
	TLS   bool // the server was reached, and the secure channel failed
	cause string
	err   error
}

func (e *Error) Error() string { return e.cause }
func (e *Error) Unwrap() error { return e.err }

// Explain turns the failure of a request to u into a fault.Unreachable around
// an [*Error], with a plain cause and its fix. An error that already has an exit
// code keeps it.
func Explain(u *url.URL, err error) error {
	if f, ok := errors.AsType[*fault.Error](err); ok {
		return f
	}
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err // its text holds the whole URL
	}
	if errors.Is(err, context.Canceled) {
		return err
	}
	cause, fix := explainTLS(u, err)
	secure := cause != ""
	if !secure {
		cause, fix = explainNetwork(u, err)
	}
	return fault.Unreachable.Wrap(&Error{secure, cause, err}).Hint("%s", fix)
}

func explainTLS(u *url.URL, err error) (cause, fix string) {
	if e, ok := errors.AsType[x509.CertificateInvalidError](err); ok && e.Reason == x509.Expired {
		now := time.Now().UTC()
		if now.Before(e.Cert.NotBefore) {
			return fmt.Sprintf("the certificate of %s is not valid until %s, and this machine's clock says %s",
				u.Host, e.Cert.NotBefore.Format(time.DateTime), now.Format(time.DateTime)), "set this machine's clock"
		}
		return fmt.Sprintf("the certificate of %s expired on %s", u.Host, e.Cert.NotAfter.Format(time.DateOnly)),
			fmt.Sprintf("ask the server's operator to renew it, or set this machine's clock if today is not %s",
				now.Format(time.DateOnly))
	}
	if e, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return fmt.Sprintf("the certificate of %s is from a certificate authority that this machine does not "+
				"trust (%s)", u.Host, e.Cert.Issuer),
			"add your company's CA to the system trust store, or name it in SSL_CERT_FILE (and NODE_EXTRA_CA_CERTS " +
				"for the agent)"
	}
	if e, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Sprintf("the certificate of %s is not accepted: %v", u.Host, e.Err),
			"check the URL, and whether a proxy or sign-in page answers in the server's place"
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok || errors.Is(err, http.ErrSchemeMismatch) {
		return u.Host + " does not speak TLS", "check the URL's scheme and port"
	}
	return "", ""
}

func explainNetwork(u *url.URL, err error) (cause, fix string) {
	op, _ := errors.AsType[*net.OpError](err)
	dns, _ := errors.AsType[*net.DNSError](err)
	slow, _ := errors.AsType[net.Error](err)
	switch {
	case op != nil && op.Op == "proxyconnect":
		return fmt.Sprintf("the proxy for %s cannot be reached: %v", u.Host, op.Err),
			"correct HTTPS_PROXY or HTTP_PROXY, or add the host to NO_PROXY"
	case dns != nil:
		return fmt.Sprintf("DNS cannot resolve %s: %s", u.Hostname(), dns.Err),
			"check the host name, and connect to the VPN if it is an internal one"
	case errors.Is(err, context.DeadlineExceeded) || slow != nil && slow.Timeout():
		return u.Host + " did not answer in time", "check the network, VPN and proxy, then try again"
	case op != nil && op.Op == "dial":
		return fmt.Sprintf("cannot connect to %s: %v", u.Host, op.Err),
			"check that the server is running, and the network, VPN and proxy; then try again"
	}
	if proxy, _ := http.ProxyFromEnvironment(&http.Request{URL: u}); proxy != nil {
		return fmt.Sprintf("the proxy %s did not connect to %s: %v", proxy.Host, u.Host, err),
			"check the proxy's sign-in and rules, or add the host to NO_PROXY"
	}
	return fmt.Sprintf("the connection to %s failed: %v", u.Host, err),
		"check the network and the server, then try again"
}
