package server

import (
	"bytes"
	"embed"
	"encoding/base64"
	"html/template"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"

	"ccp/pkg/authority/report"
	"ccp/pkg/base/ui"
	"ccp/pkg/frost"
)

//go:embed pages
var pageFiles embed.FS

// How much of a list a page shows.
const (
	pageReceipts = 50
	pageFindings = 200
)

// pageStyle is every stylesheet, the general one first.
var pageStyle = sync.OnceValue(func() (style string) {
	const general = "pages/style.css"
	names, _ := fs.Glob(pageFiles, "pages/*.css")
	names = slices.DeleteFunc(names, func(name string) bool { return name == general })
	for _, name := range slices.Insert(names, 0, general) {
		data, _ := pageFiles.ReadFile(name) // it is embedded
		style += string(data)
	}
	return style
})

// pages holds one template for each file. Each wraps itself in "top" and "bottom".
var pages = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"style": func() template.CSS { return template.CSS(pageStyle()) }, //nolint:gosec // our own file
		// a host's text may reorder or hide what is around it
		"clean": ui.Clean,
		"when":  report.When,
		"ago": func(t, now frost.Time) string {
			return humanize.RelTime(min(t, now).Time(), now.Time(), "ago", "")
		},
		"span":       span,
		"number":     func(n int) string { return humanize.Comma(int64(n)) },
		"count":      ui.Count,
		"describe":   report.Describe,
		"bundle":     report.Bundle,
		"system":     report.System,
		"ccpVersion": report.CcpVersion,
		"repairMark": report.RepairMark,
		"title":      report.Title,
		"remedy":     report.Remedy,
		"findings": func(all []frost.Finding) []frost.Finding {
			return frost.InReadingOrder(all)[:min(len(all), pageFindings)]
		},
		"total":   frost.CountFindings,
		"repairs": func(all []frost.Repair) []frost.Repair { return all[max(len(all)-pageFindings, 0):] },
	}).ParseFS(pageFiles, "pages/*.html"))
})

// span gives a length of time in the largest unit that is exact.
func span(seconds int64) string {
	for _, unit := range []struct {
		name    string
		seconds int64
	}{{"day", 86400}, {"hour", 3600}, {"minute", 60}} {
		if seconds%unit.seconds == 0 {
			return ui.Count(int(seconds/unit.seconds), unit.name)
		}
	}
	return ui.Count(int(seconds), "second")
}

// page answers with pages/NAME.html, which finds data in .Data.
func (h *rest) page(w *reply, status int, name, title string, data any) error {
	var body bytes.Buffer
	err := pages().ExecuteTemplate(&body, name+".html", struct {
		Base, Name, Title string
		SignedIn          bool
		Data              any
	}{h.base.EscapedPath(), name, title, w.signedIn, data})
	if err != nil {
		return err
	}
	style := frost.Sum([]byte(pageStyle()))
	w.Header().Set("Content-Security-Policy",
		"default-src 'none'; style-src 'sha256-"+base64.StdEncoding.EncodeToString(style[:])+
			"'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'")
	w.Header().Set("Referrer-Policy", "no-referrer")
	w.Header().Set("X-Frame-Options", "DENY")
	return w.send(status, "text/html; charset=utf-8", body.Bytes())
}

func (h *rest) getHome(w *reply, r *http.Request) error {
	s, err := h.summary(r.Context())
	if err != nil {
		return err
	}
	return h.page(w, http.StatusOK, "home", "Governance server", s)
}

// formToken takes a pasted token from the body alone: a URL is logged.
func formToken(w *reply, r *http.Request) string {
	r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
	return strings.Join(strings.Fields(r.PostFormValue("token")), "")
}

// maxFormBytes has room for a token, and for the address with all its filters.
const maxFormBytes = 32 << 10

// isPage reports whether a path is one of the pages that show machines.
func isPage(path string) bool {
	return path == frost.PathMePage || strings.HasPrefix(path+"/", pathFleet+"/")
}

// wantsPage reports whether a person will read the answer to r.
func wantsPage(r *http.Request) bool {
	if bearer(r.Header) != "" || strings.HasPrefix(r.URL.Path, "/v1/") {
		return false
	}
	return isPage(r.URL.Path) || strings.Contains(r.Header.Get("Accept"), "text/html")
}

func (h *rest) refusalPage(w *reply, refused *frost.Error) error {
	w.Header().Del("Content-Disposition")
	status := refused.Code.Status()
	return h.page(w, status, "refusal", http.StatusText(status), refused.Message)
}
