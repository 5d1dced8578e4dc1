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

	"ccp/pkg/base/safefile"
	"ccp/pkg/base/secret"
)

// visit shows a credential page's URL on a terminal and opens it in the browser.
// It reports whether either was possible.
func (d *Driver) visit(ctx context.Context, page secret.Value) bool {
	d.leavePage()
	if d.terminal() {
		d.UI.Notef("Enter your credentials on the deployer's page, and nowhere else:")
		fmt.Fprintf(d.UI.Err, "  %s\n", page.Reveal()) // it was checked to be printable ASCII
	}
	// With no display an opener may still start, and then nobody sees the page.
	desktop := d.Env.OS == "darwin" || d.Env.OS == "windows" || d.Env.Get("BROWSER")+d.Env.Get("DISPLAY")+d.Env.Get("WAYLAND_DISPLAY") != ""
	opened := desktop && d.open(ctx, page)
	if opened {
		d.UI.Notef("The deployer's credential page is opening in your browser.")
	} else if !d.terminal() {
		return false
	}
	d.UI.Notef("Waiting up to %v for the credentials.", d.Patience)
	return true
}

// open leads the browser to the page in two hops, a private file and then this
// process. Anyone on the machine can read a process's arguments, and a file
// outlives a kill, so neither may hold the page's token.
func (d *Driver) open(ctx context.Context, page secret.Value) bool {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp4", "127.0.0.1:0")
	if err != nil {
		return false
	}
	route, mux := "/"+rand.Text(), http.NewServeMux()
	mux.HandleFunc("GET "+route, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		http.Redirect(w, r, page.Reveal(), http.StatusSeeOther)
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }()
	dir, err := os.MkdirTemp(d.Env.Get("TMPDIR"), "ccp-page-")
	d.leave = func() { _, _ = server.Close(), os.RemoveAll(dir) }
	if err != nil {
		return false
	}
	path := filepath.Join(d.Env.Abs(dir), "credentials.html")
	redirect := fmt.Sprintf("<!doctype html>\n<meta http-equiv=\"refresh\" content=\"0; url=%s\">\n<a href=\"%[1]s\">Continue</a>\n", "http://"+listener.Addr().String()+route)
	if err := safefile.Write(path, []byte(redirect), safefile.Private); err != nil {
		return false
	}
	file := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}
	return d.Env.Browse(ctx, file.String())
}

func (d *Driver) leavePage() {
	if d.leave != nil {
		d.leave()
		d.leave = nil
	}
}
