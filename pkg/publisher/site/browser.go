package site

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"ccp/pkg/base/host"
	"ccp/pkg/base/safefile"
	"ccp/pkg/base/secret"
)

const redirectPage = `<!doctype html>
<meta http-equiv="refresh" content="0; url=%s">
<a href="%[1]s">Continue</a>
`

// openInBrowser leads the browser to a page through a private file and then a
// loopback server, which both last until cleanUp is called. Anyone on the machine
// can read a process's arguments, and a file outlives a kill, so neither may hold
// the page's token.
func openInBrowser(ctx context.Context, env host.Env, page secret.Value) (opened bool, cleanUp func()) {
	// With no display an opener may still start, and then nobody sees the page.
	display := env.Get("BROWSER") + env.Get("DISPLAY") + env.Get("WAYLAND_DISPLAY")
	if env.OS != "darwin" && env.OS != "windows" && display == "" {
		return false, func() {}
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp4", "127.0.0.1:0")
	if err != nil {
		return false, func() {}
	}
	route, mux := "/"+rand.Text(), http.NewServeMux()
	mux.HandleFunc("GET "+route, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		http.Redirect(w, r, page.Reveal(), http.StatusSeeOther)
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }()

	dir, err := os.MkdirTemp(env.Get("TMPDIR"), "ccp-page-")
	cleanUp = func() {
		_ = server.Close()
		_ = os.RemoveAll(dir)
	}
	if err != nil {
		return false, cleanUp
	}
	path := filepath.Join(env.Abs(dir), "credentials.html")
	content := fmt.Appendf(nil, redirectPage, "http://"+listener.Addr().String()+route)
	if err := safefile.Write(path, content, safefile.Private); err != nil {
		return false, cleanUp
	}
	file := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}
	return env.Browse(ctx, file.String()), cleanUp
}
