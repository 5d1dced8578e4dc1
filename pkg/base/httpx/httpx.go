// Package httpx makes every HTTP client that ccp uses: named, bounded in time
// and size, strict about redirects, and with errors that name their layer.
package httpx

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
)

// ErrTooLarge marks a reply that is past its size limit.
var ErrTooLarge = errors.New("reply is too large")

// Options describe a client. The zero value follows no redirect and gives a
// request 30 seconds.
type Options struct {
	Transport http.RoundTripper // nil for a new [NewTransport]
	// Timeout bounds a whole request, its body included. If negative, only the
	// request's context does.
	Timeout time.Duration
	// SameOriginRedirects follows redirects within the first URL's origin, and
	// refuses others. Without it a redirect is returned as the response.
	SameOriginRedirects bool
}

// New returns a client.
func New(o Options) *http.Client {
	if o.Transport == nil {
		o.Transport = NewTransport()
	}
	return &http.Client{
		Transport: named{o.Transport},
		Timeout:   max(cmp.Or(o.Timeout, 30*time.Second), 0),
		CheckRedirect: func(req *http.Request, via []*http.Request) error {
			switch {
			case !o.SameOriginRedirects:
				return http.ErrUseLastResponse
			case Origin(req.URL) != Origin(via[0].URL) || req.URL.User != nil:
				return fault.Refused.Errorf("%s redirects to another origin, %s", Origin(via[0].URL), Origin(req.URL)).
					Hint("if that is a sign-in page or a proxy, connect to the right network first")
			case len(via) > 5:
				return fault.Refused.Errorf("%s redirects more than 5 times", Origin(req.URL))
			}
			return nil
		},
	}
}

// NewTransport returns a transport with its own connections, which honours the
// usual proxy variables and the system's certificate authorities.
func NewTransport() *http.Transport {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSHandshakeTimeout: 10 * time.Second,
		IdleConnTimeout:     time.Minute,
		MaxIdleConnsPerHost: 8,
		ForceAttemptHTTP2:   true,
	}
}

// named sets the User-Agent, because edge filters refuse library defaults.
type named struct{ next http.RoundTripper }

func (t named) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("User-Agent", "ccp/"+host.Version)
	return t.next.RoundTrip(req)
}

// Do sends req. A failure to get a response is as [Explain] gives it.
func Do(c *http.Client, req *http.Request) (*http.Response, error) {
	resp, err := c.Do(req)
	if err != nil {
		return nil, Explain(req.URL, err)
	}
	return resp, nil
}

// A Reply is a response that has been read whole.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
}

// Fetch sends req and reads a reply of at most limit bytes, whatever its status. It gives no body for
// an event stream, which never ends, and with which some SSE servers answer a GET of any path.
func Fetch(c *http.Client, req *http.Request, limit int64) (Reply, error) {
	resp, err := Do(c, req)
	if err != nil {
		return Reply{}, err
	}
	defer func() { _ = resp.Body.Close() }()
	var body []byte
	endless := req.Method == http.MethodGet && strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream")
	if resp.ContentLength <= limit && !endless {
		if body, err = io.ReadAll(io.LimitReader(resp.Body, limit+1)); err != nil {
			return Reply{}, Explain(req.URL, err)
		}
	}
	if max(resp.ContentLength, int64(len(body))) > limit {
		return Reply{}, fmt.Errorf("%s: %w (the limit is %d bytes)", Origin(req.URL), ErrTooLarge, limit)
	}
	return Reply{resp.StatusCode, resp.Header, body}, nil
}
