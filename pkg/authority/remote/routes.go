package remote

import (
	"cmp"
	"net/url"
	"strconv"
	"strings"

	"ccp/pkg/authority/store"
)

// The routes between a [Client] and a server.
const (
	pathOperator     = "/v1/operator/"
	PathVersions     = pathOperator + "versions"
	PathMissing      = pathOperator + "missing"
	PathUpload       = pathOperator + "upload"
	PathPublish      = pathOperator + "publish"
	PathInvites      = pathOperator + "invites"
	PathRevoke       = pathOperator + "revoke"
	PathReceiptKey   = pathOperator + "receipt-key"
	PathRotate       = pathOperator + "rotate"
	PathSupportToken = pathOperator + "support-token"
	PathFleet        = "/v1/fleet"
)

// ParseFleetQuery reads what FleetParameters wrote. The service checks it.
func ParseFleetQuery(v url.Values) store.FleetQuery {
	limit, err := strconv.Atoi(cmp.Or(v.Get("limit"), "0"))
	if err != nil {
		limit = -1
	}
	return store.FleetQuery{
		State: store.State(v.Get("state")), Channel: strings.TrimSpace(v.Get("channel")),
		Search: strings.TrimSpace(v.Get("q")),
		After:  v.Get("after"), Limit: limit, Count: v.Get("count") != "false",
	}
}

// FleetParameters returns q as the end of a URL.
func FleetParameters(q store.FleetQuery) string {
	v := url.Values{}
	texts := map[string]string{"state": string(q.State), "channel": q.Channel, "q": q.Search, "after": q.After}
	for key, value := range texts {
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
