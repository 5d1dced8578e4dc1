package gate

import (
	"slices"
	"sync"
	"time"

	"ccp/pkg/base/rawjson"
	"ccp/pkg/enforce"
	"ccp/pkg/mcp/wire"
	"ccp/pkg/policy"
	"ccp/pkg/policy/pin"
)

const (
	listChanged = "notifications/tools/list_changed"
	subscribed  = "notifications/subscriptions/acknowledged"
	// policyPoll is how often the policy is looked at once the client has a list.
	policyPoll = time.Second
)

// listed is what the client was shown, and how to tell it that this has changed.
type listed struct {
	watch sync.Once

	mu    sync.Mutex
	pages map[string]page // by cursor
	// expects says that a client with a handshake accepts listChanged. From
	// 2026-07-28 on, a client accepts it only under its subscription.
	expects      bool
	subscription *wire.Message // the server's acknowledgement
}

// A page is one answer to tools/list, with what the policy makes of it.
type page struct {
	layers       policy.Layers
	tools, shown []rawjson.Value
	digests      map[string]string // nil unless there are pins
	withheld     []error
	hiddenBy     *policy.Decision // set if the bundle hides a tool
	bare         bool             // the policy did not load
}

// applyPolicy leaves out the tools that are hidden, or not as they were pinned.
func (s *session) applyPolicy(layers policy.Layers, tools []rawjson.Value) page {
	p, pins := page{layers: layers, tools: tools}, layers.Pins(s.Name)
	if len(pins) > 0 {
		p.digests = pin.OfTools(tools)
	}
	for _, tool := range tools {
		definition := tool.Object()
		name := definition.Get("name").Text()
		d, hidden := layers.Hidden(s.Name, name)
		if hidden && d.Rule.Layer == enforce.BundleLayer {
			p.hiddenBy = &d
		}
		if hidden || definition.Distinct("name") != nil {
			continue
		}
		if err := enforce.Withheld(pins, s.Name, name, p.digests[name]); err != nil {
			p.withheld = append(p.withheld, err)
		} else if len(pins) > 0 {
			p.shown = append(p.shown, pin.Covered(tool))
		} else {
			p.shown = append(p.shown, tool)
		}
	}
	return p
}

// filter applies the policy to a page of tools/list. Under a broken policy it lists
// bare names: no text goes unchecked, and a call can still tell the model of the repair.
func (s *session) filter(r *request, reply *wire.Message, epoch int) *wire.Message {
	result := reply.Result.Object()
	p := page{tools: result.Get("tools").Items()}
	if g, err := s.policy(); err == nil {
		p = s.applyPolicy(g.Layers(), p.tools)
		if p.hiddenBy != nil {
			g.NoteHidden(*p.hiddenBy)
		}
	} else {
		p.bare = true
		for _, tool := range p.tools {
			bare := rawjson.Obj("name", tool.Get("name"), "description", enforce.Unchecked(err),
				"inputSchema", rawjson.Obj("type", "object"))
			p.shown = append(p.shown, bare)
		}
	}
	if p.digests != nil {
		s.offered.learn(p.digests, epoch)
	}
	for _, err := range p.withheld {
		s.Warn(err)
	}
	s.remember(r, p)
	if slices.EqualFunc(p.shown, p.tools, slices.Equal) {
		return reply
	}
	return reply.With("result", result.With("tools", rawjson.Array(p.shown...)).Value())
}

func (s *session) remember(r *request, p page) {
	l := &s.listed
	l.mu.Lock()
	defer l.mu.Unlock()
	cursor := r.Params.Get("cursor").Text()
	if cursor == "" || l.pages == nil {
		l.pages = map[string]page{}
	}
	l.pages[cursor] = p
	// Otherwise a tool that the user accepts would stay away until a restart.
	l.expects = l.expects || p.withheld != nil && r.Revision() == ""
	l.watch.Do(func() { go s.watchPolicy() })
}

func (s *session) noteHandshake(r *request, reply *wire.Message) {
	s.listed.mu.Lock()
	defer s.listed.mu.Unlock()
	s.listed.expects = r.Method == wire.Initialize && reply.Result.Get("capabilities", "tools", "listChanged").Is('t')
}

func (s *session) noteSubscription(m *wire.Message) {
	s.listed.mu.Lock()
	defer s.listed.mu.Unlock()
	if m.Params.Get("notifications").Get("toolsListChanged").Is('t') {
		s.listed.subscription = m
	}
}

// watchPolicy has the client list again whenever it would be shown other tools.
func (s *session) watchPolicy() {
	for tick := time.Tick(policyPoll); ; {
		select {
		case <-s.life.Done():
			return
		case <-tick:
		}
		if notice := s.listChangedNotice(); notice != nil && s.outdated() {
			s.write(notice)
		}
	}
}

// listChangedNotice returns listChanged as this client takes it, or nil if it does not.
func (s *session) listChangedNotice() *wire.Message {
	s.listed.mu.Lock()
	expects, ack := s.listed.expects, s.listed.subscription
	s.listed.mu.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	if expects {
		return wire.Request(nil, listChanged, nil)
	}
	if ack == nil {
		return nil
	}
	if r := s.requests[wire.Key(ack.Meta("subscriptionId"))]; r == nil || r.ctx.Err() != nil {
		return nil
	}
	return wire.Request(nil, listChanged, rawjson.Obj("_meta", ack.Params.Get("_meta")))
}

// outdated reports, once, that the policy no longer gives the client's list.
func (s *session) outdated() bool {
	g, err := s.policy()
	if err != nil {
		return false // The policy may be half saved, and each call says what is wrong.
	}
	layers, l := g.Layers(), &s.listed
	l.mu.Lock()
	defer l.mu.Unlock()
	for cursor, old := range l.pages {
		if !old.bare && slices.Equal(old.layers, layers) {
			continue
		}
		now := s.applyPolicy(layers, old.tools)
		l.pages[cursor] = now
		if !slices.EqualFunc(old.shown, now.shown, slices.Equal) {
			l.pages = nil
			return true
		}
	}
	return false
}
