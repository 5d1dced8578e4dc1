package server

import (
	"cmp"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// DefaultRateLimit lets 10,000 machines behind one address start together.
const DefaultRateLimit = 3000

// burstSeconds is how many seconds of its rate a quiet client may use at once.
const burstSeconds = 10

// Limits bound what one client can ask of a server. The zero value is the defaults.
type Limits struct {
	// Rate is requests a second for each client address, and no limit if
	// negative. The default spares loopback, which may be a proxy for everyone.
	Rate int
	// RequestBytes is the limit on an attestation, in place of [DefaultRequestBytes].
	RequestBytes int64
	// Proxies are the peers whose X-Forwarded-For is believed.
	Proxies []netip.Prefix
}

// client returns the nearest address that is not a trusted proxy's. Whatever
// is further left in X-Forwarded-For is that client's own claim.
func (l Limits) client(r *http.Request) netip.Addr {
	addr := parseAddr(r.RemoteAddr)
	if len(l.Proxies) == 0 {
		return addr
	}
	for _, hop := range slices.Backward(strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")) {
		next := parseAddr(strings.TrimSpace(hop))
		if !next.IsValid() || !slices.ContainsFunc(l.Proxies, func(p netip.Prefix) bool { return p.Contains(addr) }) {
			break
		}
		addr = next
	}
	return addr
}

// parseAddr reads an address with or without a port.
func parseAddr(text string) netip.Addr {
	withPort, err := netip.ParseAddrPort(text)
	addr := withPort.Addr()
	if err != nil {
		addr, _ = netip.ParseAddr(text)
	}
	return addr.Unmap().WithZone("")
}

// A throttle has a token bucket for each recent client. A bucket that has gone
// unused for a generation is full again, so it is forgotten.
type throttle struct {
	mu            sync.Mutex
	recent, older map[netip.Addr]*rate.Limiter
	since         time.Time
}

func (t *throttle) allow(addr netip.Addr, perSecond int, now time.Time) bool {
	if perSecond < 0 || perSecond == 0 && addr.IsLoopback() {
		return true
	}
	if addr.Is6() {
		addr = netip.PrefixFrom(addr, 64).Masked().Addr() // one subscriber has a whole /64
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if now.Sub(t.since) > burstSeconds*time.Second {
		t.older, t.recent, t.since = t.recent, map[netip.Addr]*rate.Limiter{}, now
	}
	bucket := cmp.Or(t.recent[addr], t.older[addr])
	if bucket == nil {
		perSecond = cmp.Or(perSecond, DefaultRateLimit)
		bucket = rate.NewLimiter(rate.Limit(perSecond), burstSeconds*perSecond)
	}
	t.recent[addr] = bucket
	return bucket.AllowN(now, 1)
}
