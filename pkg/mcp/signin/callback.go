package signin

import (
	"context"
	"crypto/subtle"
	"fmt"
	"html"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"ccp/pkg/base/host"
)

// A User is the person who signs in.
type User struct {
	// Show presents the authorization URL, which is printable ASCII.
	Show func(url string)
	// Note says why something that arrived is ignored.
	Note func(text string)
	// Paste gives lines, one of which may be the address that the browser ended
	// at. It may be nil, and its end is no error.
	Paste     io.Reader
	NoBrowser bool
	Withhold  string // a variable that the browser must not inherit
}

// A callback is where the browser comes back to.
type callback struct {
	listener net.Listener
	server   http.Server
	port     int
	url      string
}

func listen(host string, port int) (*callback, error) {
	l, err := net.Listen("tcp4", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		return nil, err
	}
	port = l.Addr().(*net.TCPAddr).Port
	return &callback{listener: l, port: port, url: fmt.Sprintf("http://%s:%d/callback", host, port)}, nil
}

// close lets the last page go out, but does not wait for a browser's spare connections.
func (c *callback) close() {
	ctx, cancel := context.WithTimeout(context.Background(), 200*time.Millisecond)
	defer cancel()
	_ = c.server.Shutdown(ctx)
	_, _ = c.server.Close(), c.listener.Close()
}

// await sends the user to page, and returns the first redirect with this state,
// from the browser or pasted. Anything else is ignored, so that a stray request
// cannot end a login.
func (c *callback) await(
	ctx context.Context, env host.Env, user User, page, state string, check func(url.Values) error,
) (url.Values, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answers := make(chan url.Values, 1)
	accept := func(answer url.Values) bool {
		if subtle.ConstantTimeCompare([]byte(answer.Get("state")), []byte(state)) != 1 {
			return false
		}
		select {
		case answers <- answer:
		default:
		}
		return true
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /callback", func(w http.ResponseWriter, r *http.Request) {
		answer := r.URL.Query()
		accepted := accept(answer)
		if !accepted {
			user.Note("Ignored an answer whose state is not this sign-in's.")
			writePage(w, http.StatusBadRequest, "This answer does not belong to the sign-in that ccp is waiting for.")
		} else if err := check(answer); err != nil {
			writePage(w, http.StatusBadRequest, "Not signed in: "+err.Error())
		} else {
			writePage(w, http.StatusOK, "ccp has the answer. You can close this page and go back to the terminal.")
		}
	})
	c.server.Handler, c.server.ReadHeaderTimeout = mux, 10*time.Second
	go func() { _ = c.server.Serve(c.listener) }()

	user.Show(page)
	if !user.NoBrowser {
		env.Without(user.Withhold).Browse(ctx, page) // The user has the URL whether or not that works.
	}
	if user.Paste != nil {
		go readLines(ctx, user.Paste, func(line string) (done bool) {
			u, err := url.Parse(line)
			if err == nil && line != page {
				done = accept(u.Query())
			}
			if !done {
				user.Note("That is not this sign-in's answer. Paste the whole address, which starts with " + c.url)
			}
			return done
		})
	}
	select {
	case answer := <-answers:
		return answer, check(answer)
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func writePage(w http.ResponseWriter, status int, text string) {
	h := w.Header()
	h.Set("Content-Type", "text/html; charset=utf-8")
	h.Set("Content-Security-Policy", "default-src 'none'")
	h.Set("Cache-Control", "no-store")
	h.Set("Referrer-Policy", "no-referrer")
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, "<!doctype html>\n<html lang=\"en\"><title>ccp sign-in</title><p>%s</p></html>\n",
		html.EscapeString(text))
}
