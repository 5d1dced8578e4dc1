package authority

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"ccp/pkg/authority/store"
	"ccp/pkg/frost"
	"ccp/pkg/ui"
)

// DefaultSilentAfter is how long a receipt speaks for its host.
const DefaultSilentAfter = 24 * time.Hour

const (
	pathFleetAPI   = "/v1/fleet"
	maxFleetHosts  = 2000 // in one reply
	hostReceipts   = 50
	maxSearchBytes = 256
)

// A FleetReader is the part of [Operator] that the support token may use.
type FleetReader interface {
	Fleet(ctx context.Context, q store.FleetQuery) (store.FleetPage, error)
	Host(ctx context.Context, name, cursor string) (store.HostPage, error)
}

// SetSilentAfter sets how long a receipt speaks for its host. It is stored, so
// that replicas and admin commands agree.
func (s *Service) SetSilentAfter(ctx context.Context, d time.Duration) error {
	return s.store.SetSilentAfter(ctx, int64(d/time.Second))
}

// Fleet returns a page of the hosts that q picks.
func (s *Service) Fleet(ctx context.Context, q store.FleetQuery) (store.FleetPage, error) {
	if q.State != "" && !slices.Contains(store.States[:], q.State) {
		return store.FleetPage{}, refuse(frost.CodeBadRequest, "there is no state %.40q; there are %s", q.State, store.States)
	}
	for _, text := range []string{q.Channel, q.Search, q.After} {
		if len(text) > maxSearchBytes || !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
			return store.FleetPage{}, refuse(frost.CodeBadRequest, "a filter is at most %d bytes of UTF-8 with no control characters", maxSearchBytes)
		}
	}
	if q.Limit < 0 || q.Limit > maxFleetHosts {
		return store.FleetPage{}, refuse(frost.CodeBadRequest, "a page has 1 to %d hosts", maxFleetHosts)
	}
	q.Limit = cmp.Or(q.Limit, maxFleetHosts)
	return s.store.Fleet(ctx, q, s.now())
}

// Host returns a name's state, keys and a page of its receipts. The first cursor is "".
func (s *Service) Host(ctx context.Context, name, cursor string) (store.HostPage, error) {
	if err := frost.CheckName(name); err != nil {
		return store.HostPage{}, refusal(err)
	}
	page, err := s.store.Host(ctx, name, cursor, hostReceipts, s.now())
	switch {
	case errors.Is(err, store.ErrNotFound):
		err = refuse(frost.CodeNotFound, "no machine or invite has the name %s", name)
	case errors.Is(err, store.ErrCursor):
		err = refusal(err)
	}
	return page, err
}

func (h *rest) getFleet(w *reply, r *http.Request) error {
	page, err := h.Fleet(r.Context(), parseFleetQuery(r.URL.Query()))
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

// parseFleetQuery reads what fleetParameters wrote. [Service.Fleet] checks it.
func parseFleetQuery(v url.Values) store.FleetQuery {
	limit, err := strconv.Atoi(cmp.Or(v.Get("limit"), "0"))
	if err != nil {
		limit = -1
	}
	return store.FleetQuery{
		State: store.State(v.Get("state")), Channel: strings.TrimSpace(v.Get("channel")), Search: strings.TrimSpace(v.Get("q")),
		After: v.Get("after"), Limit: limit, Count: v.Get("count") != "false",
	}
}

// fleetParameters returns q as the end of a URL.
func fleetParameters(q store.FleetQuery) string {
	v := url.Values{}
	for key, value := range map[string]string{"state": string(q.State), "channel": q.Channel, "q": q.Search, "after": q.After} {
		if value != "" {
			v.Set(key, value)
		}
	}
	if q.Limit != 0 {
		v.Set("limit", strconv.Itoa(q.Limit))
	}
	if !q.Count {
		v.Set("count", "false")
	}
	return strings.TrimSuffix("?"+v.Encode(), "?")
}

// Describe says in a few words why a host is in its state at now.
func Describe(h store.Host, now frost.Time) string {
	switch {
	case h.State == store.Invited && h.InviteExpires <= now:
		return "the invite has expired"
	case h.State == store.Invited:
		return "open until " + when(h.InviteExpires)
	case h.Attested == 0:
		return "has never attested"
	case h.State == store.Silent, h.State == store.Revoked:
		return "no current verdict"
	case h.State == store.Unknown:
		return "has no bundle that is published here"
	case h.State == store.Drifted:
		return ui.Count(h.Findings, "finding")
	case h.BundleChannel != h.Channel:
		return "has a bundle of channel " + h.BundleChannel
	case h.State == store.Behind:
		return fmt.Sprint("version ", h.LatestVersion, " is out")
	}
	return ""
}
