package server

import (
	"errors"
	"mime"
	"net/http"
	"strings"
	"time"

	"ccp/pkg/authority/remote"
	"ccp/pkg/authority/report"
	"ccp/pkg/authority/store"
	"ccp/pkg/frost"
)

const (
	pathFleet     = "/fleet"
	pathFleetHost = pathFleet + "/host/"
	pathSignOut   = pathFleet + "/sign-out"
	pathExport    = pathFleet + "/export"

	sessionCookie = "ccpd_fleet"
	pageHosts     = 100
)

func (h *rest) fleetRoutes() []route {
	const get, post = http.MethodGet, http.MethodPost
	return []route{
		{tierBearer, get, remote.PathFleet, "a page of hosts, with the support or operator token",
			h.staffOnly(h.getFleet)},
		{tierBearer, get, remote.PathFleet + "/:name", "one host and a page of its receipts", h.staffOnly(h.getHost)},
		{tierBearer, get, pathFleet, "the fleet, as a page", h.signedIn(h.getFleetPage)},
		{tierBearer, get, pathFleetHost + ":name", "one host, as a page", h.signedIn(h.getHostPage)},
		{tierBearer, get, pathExport, "the fleet or one host's history, as CSV or JSON", h.signedIn(h.getExport)},
		{tierPublic, post, pathFleet, "sign in to the fleet pages", h.postSignIn},
		{tierPublic, post, pathSignOut, "sign out of them", h.postSignOut},
	}
}

// signedIn serves callers with a session or a staff token, and shows others the form.
func (h *rest) signedIn(serve endpoint) endpoint {
	return func(w *reply, r *http.Request) error {
		if bearer(r.Header) != "" {
			return h.staffOnly(serve)(w, r)
		}
		for _, cookie := range r.CookiesNamed(sessionCookie) {
			if is, err := h.IsSession(r.Context(), cookie.Value); err != nil {
				return err
			} else if is {
				return h.showRefusal(w, serve(w, r))
			}
		}
		return h.signInForm(w, r.PathValue("name"), "")
	}
}

// showRefusal answers a refusal with a page, and passes any other result on.
func (h *rest) showRefusal(w *reply, err error) error {
	if refused, ok := errors.AsType[*frost.Error](err); ok && !w.started {
		return h.page(w, refused.Code.Status(), "refusal", "Nothing to show", refused.Message)
	}
	return err
}

func (h *rest) signInForm(w *reply, host, problem string) error {
	w.Header().Set("WWW-Authenticate", `Bearer realm="ccpd"`)
	return h.page(w, http.StatusUnauthorized, "signin", "Sign in", struct{ Host, Problem string }{host, problem})
}

func (h *rest) postSignIn(w *reply, r *http.Request) error {
	token, host := formToken(w, r), r.PostFormValue("host")
	session, err := h.NewSession(r.Context(), token)
	if _, refused := errors.AsType[*frost.Error](err); refused {
		return h.signInForm(w, host, "That is not this server's support token.")
	} else if err != nil {
		return h.showRefusal(w, h.public(err, r.Pattern, false))
	}
	to := pathFleet
	if frost.CheckName(host) == nil {
		to = pathFleetHost + host
	}
	h.setSession(w, session, store.SessionLifetime)
	http.Redirect(w, r, h.base.EscapedPath()+to, http.StatusSeeOther)
	return nil
}

// postSignOut signs the browser out even if the database cannot be written.
func (h *rest) postSignOut(w *reply, r *http.Request) (err error) {
	w.Header().Set("Clear-Site-Data", `"cache"`) // or Back shows the last page again
	h.setSession(w, "", -time.Second)
	for _, cookie := range r.CookiesNamed(sessionCookie) {
		err = errors.Join(err, h.EndSession(r.Context(), cookie.Value))
	}
	if err != nil {
		return h.page(w, h.public(err, r.Pattern, false).Code.Status(), "refusal", "Signed out of this browser",
			"The server could not store that, so a copy of the cookie may still work. "+
				"Its log says why. Replacing the token ends every session.")
	}
	http.Redirect(w, r, h.base.EscapedPath()+pathFleet, http.StatusSeeOther)
	return nil
}

// setSession sets the cookie. Lax lets a link in a ticket open a host's page,
// and is enough where no route that takes the cookie changes anything.
func (h *rest) setSession(w *reply, session string, life time.Duration) {
	http.SetCookie(w, &http.Cookie{ //nolint:gosec // only a loopback URL may be http
		Name: sessionCookie, Value: session, Path: h.base.EscapedPath() + pathFleet, MaxAge: int(life / time.Second),
		HttpOnly: true, Secure: h.base.Scheme == "https", SameSite: http.SameSiteLaxMode,
	})
}

// A fleetView is what the fleet's page shows.
type fleetView struct {
	store.FleetPage
	Query store.FleetQuery
}

// A tile is one count, and the link to its hosts.
type tile struct {
	State   store.State // "" for all
	Count   int
	Link    string
	Current bool
}

func (v fleetView) Tiles() []tile {
	tiles := []tile{{Link: v.Link("", ""), Current: v.Query.State == ""}}
	for _, state := range store.States {
		tiles[0].Count += v.Counts[state]
		tiles = append(tiles, tile{state, v.Counts[state], v.Link(state, ""), v.Query.State == state})
	}
	return tiles
}

// Link returns the end of a URL that keeps the search and the channel.
func (v fleetView) Link(state store.State, after string) string {
	return remote.FleetParameters(store.FleetQuery{
		State: state, Channel: v.Query.Channel, Search: v.Query.Search, After: after, Count: true,
	})
}

// Export returns the end of a URL for every host that the filters pick.
func (v fleetView) Export(format string) string {
	return "?format=" + format + strings.Replace(v.Link(v.Query.State, ""), "?", "&", 1)
}

func (h *rest) getFleetPage(w *reply, r *http.Request) error {
	q := remote.ParseFleetQuery(r.URL.Query())
	q.Limit, q.Count = pageHosts, true
	page, err := h.Fleet(r.Context(), q)
	if err != nil {
		return err
	}
	return h.page(w, http.StatusOK, "fleet", "Fleet", fleetView{page, q})
}

// A hostView is what the page of one host shows.
type hostView struct {
	store.HostPage
	Latest *frost.Receipt // of the newest key, on the first page only
	Older  bool
}

func (h *rest) getHostPage(w *reply, r *http.Request) error {
	cursor := r.URL.Query().Get("after")
	page, err := h.Host(r.Context(), r.PathValue("name"), cursor)
	if err != nil {
		return err
	}
	view := hostView{HostPage: page, Older: cursor != ""}
	if !view.Older && len(page.History) > 0 && page.History[0].KeyID == page.Host.KeyID {
		view.Latest = &page.History[0]
	}
	return h.page(w, http.StatusOK, "host", page.Host.Name, view)
}

func (h *rest) getExport(w *reply, r *http.Request) (err error) {
	v := r.URL.Query()
	format, name := v.Get("format"), v.Get("name")
	contentType := map[string]string{"csv": "text/csv; charset=utf-8", "json": "application/json"}[format]
	var list report.Export
	switch {
	case contentType == "":
		err = frost.CodeBadRequest.Errorf("the format is csv or json")
	case name != "":
		list, err = report.ListHistory(r.Context(), h.Service, name)
	default:
		list, err = report.ListFleet(r.Context(), h.Service, remote.ParseFleetQuery(v))
		name = "fleet"
	}
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Disposition",
		mime.FormatMediaType("attachment", map[string]string{"filename": name + "." + format}))
	if format == "csv" {
		return list.WriteCSV(w)
	}
	return list.WriteJSON(w)
}

func (h *rest) getFleet(w *reply, r *http.Request) error {
	page, err := h.Fleet(r.Context(), remote.ParseFleetQuery(r.URL.Query()))
	if err != nil {
		return err
	}
	return w.json(http.StatusOK, page)
}

func (h *rest) getHost(w *reply, r *http.Request) error {
	page, err := h.Host(r.Context(), r.PathValue("name"), r.URL.Query().Get("after"))
	if err != nil {
		return err
	}
	return w.json(http.StatusOK, page)
}
