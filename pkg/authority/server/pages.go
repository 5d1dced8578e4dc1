package server

import (
	"bytes"
	"embed"
	"encoding/base64"
	"errors"
	"html/template"
	"net/http"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"

	"ccp/pkg/authority/report"
	"ccp/pkg/base/ui"
	"ccp/pkg/frost"
)

var (
	//go:embed pages/*.html
	pageFiles embed.FS
	//go:embed pages/style.css
	pageStyle string
)

// How much of an identity its page shows.
const (
	pageReceipts = 50
	pageFindings = 200
)

// pages holds one template for each file. Each wraps itself in "top" and "bottom".
var pages = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"style": func() template.CSS { return template.CSS(pageStyle) }, //nolint:gosec // our own file
		// a host's text may reorder or hide what is around it
		"clean": ui.Clean,
		"when":  report.When,
		"ago": func(t, now frost.Time) string {
			return humanize.RelTime(min(t, now).Time(), now.Time(), "ago", "")
		},
		"span":     span,
		"number":   func(n int) string { return humanize.Comma(int64(n)) },
		"count":    ui.Count,
		"describe": report.Describe,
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
		Base, Title string
		Data        any
	}{h.base.EscapedPath(), title, data})
	if err != nil {
		return err
	}
	style := frost.Sum([]byte(pageStyle))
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

func (h *rest) getMePage(w *reply, _ *http.Request) error {
	return h.tokenForm(w, http.StatusOK, "")
}

func (h *rest) tokenForm(w *reply, status int, problem string) error {
	return h.page(w, status, "token", "Your machine", problem)
}

// An identityView is what the page of one identity shows.
type identityView struct {
	*frost.MyData
	Latest *frost.Receipt
}

// formToken takes a pasted token from the body alone: a URL is logged.
func formToken(w *reply, r *http.Request) string {
	r.Body = http.MaxBytesReader(w, r.Body, 4096)
	return strings.Join(strings.Fields(r.PostFormValue("token")), "")
}

// postMePage sets no cookie.
func (h *rest) postMePage(w *reply, r *http.Request) error {
	token := formToken(w, r)
	if err := w.workOnHistory(); err != nil {
		return err
	}
	me, err := h.ReadBy(r.Context(), token, pageReceipts)
	if refused, ok := errors.AsType[*frost.Error](err); ok {
		return h.tokenForm(w, refused.Code.Status(), "That read token is unknown or has expired.")
	} else if err != nil {
		return err
	}
	view := identityView{MyData: me}
	if len(me.Evidence) > 0 && me.Evidence[0].Receipt.KeyID == me.KeyID {
		view.Latest = &me.Evidence[0].Receipt
	}
	return h.page(w, http.StatusOK, "identity", me.Name, view)
}
