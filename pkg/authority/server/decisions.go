package server

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/client_golang/prometheus"

	"ccp/pkg/authority"
	"ccp/pkg/authority/remote"
	"ccp/pkg/authority/report"
	"ccp/pkg/authority/store"
	"ccp/pkg/frost"
)

const pathDecisions = pathFleet + "/decisions"

func (h *rest) decisionRoutes() []route {
	return []route{
		{tierBearer, http.MethodGet, remote.PathDecisions, "counts of what the bundles decided",
			h.staffOnly(h.getDecisions)},
		{tierBearer, http.MethodGet, pathDecisions, "those counts, as a page", h.signedIn(h.getDecisionsPage)},
	}
}

func (h *rest) getDecisions(w *reply, r *http.Request) error {
	found, err := h.Decisions(r.Context(), remote.ParseDecisionQuery(r.URL.Query()))
	if err != nil {
		return err
	}
	return w.json(http.StatusOK, found)
}

func (h *rest) getDecisionsPage(w *reply, r *http.Request) error {
	q, err := h.ResolveDecisionQuery(r.Context(), remote.ParseDecisionQuery(r.URL.Query()))
	if err != nil {
		return err
	}
	found, err := h.Decisions(r.Context(), q)
	if err != nil {
		return err
	}
	channels, err := h.publishedChannels(r.Context(), q.Channel)
	if err != nil {
		return err
	}
	return h.page(w, http.StatusOK, "decisions", "Decisions", decisionsView{found, q, channels})
}

// A decisionsView is what the decisions page shows.
type decisionsView struct {
	authority.Decisions
	Query    store.DecisionQuery
	Channels []option
}

func (decisionsView) Number(n int64) string { return humanize.Comma(n) }

// AuditHits gives the words that follow a number of hits.
func (decisionsView) AuditHits(n int64) string {
	if n == 1 {
		return "hit in audit mode"
	}
	return "hits in audit mode"
}

func (v decisionsView) AuditSummary() string             { return report.AuditSummary(v.Decisions) }
func (v decisionsView) AuditGroups() []report.AuditGroup { return report.AuditGroups(v.Decisions) }

// Link returns the end of a URL that keeps the period and the other filters.
func (v decisionsView) Link(by, rule, name string) string {
	q := v.Query
	q.By, q.Rule, q.Name = by, rule, name
	return remote.DecisionParameters(q)
}

// A period is a choice in the page's form.
type period struct {
	Value, Text string
	Chosen      bool
}

func (v decisionsView) Periods() (choices []period) {
	const day = 24 * time.Hour
	lengths := []time.Duration{day, 7 * day, 30 * day, 90 * day, v.Query.Since}
	slices.Sort(lengths)
	for _, length := range slices.Compact(lengths) {
		choices = append(choices, period{length.String(), span(int64(length / time.Second)), length == v.Query.Since})
	}
	return choices
}

// InMode returns the rows of one mode.
func (v decisionsView) InMode(mode string) []store.DecisionCount {
	return slices.DeleteFunc(slices.Clone(v.Rows), func(r store.DecisionCount) bool { return r.Mode != mode })
}

// Total returns the calls of all days.
func (v decisionsView) Total() (total store.Calls) {
	for _, r := range v.Rows {
		total.Add(r.Decision, r.Calls)
	}
	return total
}

// A machineCalls is one line of the list by machine.
type machineCalls struct {
	Name string
	store.Calls
}

// A machineList is the machines that were stopped most, and how many there are in all.
type machineList struct {
	Top []machineCalls
	Of  int
}

func (v decisionsView) ByMachine() machineList {
	var all []machineCalls
	for i, r := range v.Rows {
		if i == 0 || r.Name != v.Rows[i-1].Name {
			all = append(all, machineCalls{Name: r.Name})
		}
		all[len(all)-1].Add(r.Decision, r.Calls)
	}
	slices.SortFunc(all, func(a, b machineCalls) int {
		return cmp.Or(cmp.Compare(b.Deny, a.Deny), cmp.Compare(b.Audited, a.Audited),
			cmp.Compare(b.Approve+b.Confirm, a.Approve+a.Confirm), cmp.Compare(a.Name, b.Name))
	})
	return machineList{all[:min(len(all), pageHosts)], len(all)}
}

// A chart has a stack of bars for each day. It is one unit wide for each day, and Top units high.
type chart struct {
	Days int
	Top  int64
	Bars []bar
}

type bar struct {
	Day         frost.Day
	Kind, Words string
	X           int
	Y, Calls    int64
}

// Chart leaves out allowed calls, beside which the others would not show, unless there are no others.
func (v decisionsView) Chart() chart {
	c := chart{Days: int(v.Time.Day()-v.Since) + 1}
	total := v.Total()
	onlyAllowed := total == store.Calls{Allow: total.Allow}
	for _, day := range v.Days {
		stack := []bar{
			{Kind: "deny", Words: "denied", Calls: day.Deny},
			{Kind: "ask", Words: "needed confirmation or approval", Calls: day.Approve + day.Confirm},
			{Kind: "audit", Words: v.AuditHits(day.Audited), Calls: day.Audited},
		}
		if onlyAllowed {
			stack = []bar{{Kind: "allow", Words: "allowed", Calls: day.Allow}}
		}
		var height int64
		for _, b := range stack {
			height += b.Calls
			b.Day, b.X, b.Y = day.Day, int(day.Day-v.Since), -height
			if b.Calls > 0 {
				c.Bars = append(c.Bars, b)
			}
		}
		c.Top = max(c.Top, height)
	}
	return c
}

// decisionTotals gives Prometheus the whole fleet's totals. They are read from the database, so a restart
// does not reset them.
type decisionTotals struct {
	service *authority.Service
	desc    *prometheus.Desc
}

func newDecisionTotals(s *authority.Service) decisionTotals {
	return decisionTotals{s, prometheus.NewDesc("ccpd_decisions_total",
		"Calls that the bundles decided. Every replica gives the whole fleet's.", []string{"action", "mode"}, nil)}
}

func (d decisionTotals) Describe(to chan<- *prometheus.Desc) { to <- d.desc }

// Collect gives nothing while the database fails, when the other metrics are needed most.
func (d decisionTotals) Collect(to chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	totals, err := d.service.DecisionTotals(ctx)
	if err != nil {
		return
	}
	for _, action := range frost.Actions() {
		for _, mode := range []string{frost.ModeEnforce, frost.ModeAudit} {
			calls := float64(totals[frost.Decision{Action: action, Mode: mode}])
			to <- prometheus.MustNewConstMetric(d.desc, prometheus.CounterValue, calls, action, mode)
		}
	}
}
