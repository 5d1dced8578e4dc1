package httpx

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"os"
	"sync"
)

// Trust makes a transport trust the certificate authorities in some PEM files, beside the system's.
func Trust(transport *http.Transport, files []string) {
	if len(files) == 0 {
		return
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	for _, path := range files {
		pem, _ := os.ReadFile(path) // The server is then untrusted, and the fix names the variable.
		roots.AppendCertsFromPEM(pem)
	}
	transport.TLSClientConfig = &tls.Config{RootCAs: roots}
}

// Trusting returns a [NewTransport] with [Trust]. It reads no certificate until its first request.
func Trusting(files []string) http.RoundTripper {
	return lazyTransport(sync.OnceValue(func() *http.Transport {
		transport := NewTransport()
		Trust(transport, files)
		return transport
	}))
}

type lazyTransport func() *http.Transport

func (t lazyTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	return t().RoundTrip(req)
}
