package gate

import (
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"ccp/pkg/guard"
	"ccp/pkg/mcpconn/wire"
	"ccp/pkg/pin"
	"ccp/pkg/policy"
)

const (
	listChanged = "notifications/tools/list_changed"
	// listLife is how long a list vouches for calls, as many servers announce no change.
	listLife = 10 * time.Second
	// acceptPoll is how often the pins are looked at while a tool is withheld.
	acceptPoll = time.Second
)

// offered is the digests of the tools that the server listed last.
type offered struct {
	mu       sync.Mutex
	epoch    int // counts the server's announcements of a change
	since    time.Time
	digests  map[string]string
	withheld map[string]string // from the client's lists; nil unless they are watched
}

func (o *offered) now() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.epoch
}

func (o *offered) forget() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.epoch, o.digests = o.epoch+1, nil
}

// learn takes in a list that was asked for in epoch.
func (o *offered) learn(digests map[string]string, epoch int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if epoch != o.epoch {
		return
	}
	if o.digests == nil || time.Since(o.since) > listLife {
		o.since, o.digests = time.Now(), map[string]string{}
	}
	maps.Copy(o.digests, digests)
}

func (o *offered) digest(tool string) string {
	o.mu.Lock()
	defer o.mu.Unlock()
	if time.Since(o.since) > listLife {
		return ""
	}
	return o.digests[tool]
}

// checkPins refuses a call to a tool that is not as it was pinned. Unless a recent
// list shows that it is, the gate asks the server itself.
func (c *call) checkPins() error {
	s, tool := c.s, c.subject.Tool
	pins := c.layers.Pins(s.Name)
	if len(pins) == 0 || guard.Withheld(pins, s.Name, tool, s.offered.digest(tool)) == nil {
		return nil
	}
	if _, hidden := c.layers.Hidden(s.Name, tool); hidden {
		return nil // the policy denies it, and says why
	}
	var meta wire.Value
	if c.modern {
		meta = wire.OwnMeta(c.Revision(), c.Meta("clientInfo"), c.Meta("clientCapabilities"))
	}
	epoch := s.offered.now()
	tools, err := s.Upstream.AllTools(meta, func(params wire.Value) (wire.Value, error) {
		reply := s.aside(c.ctx, wire.ToolsList, params)
		if reply == nil {
			return nil, errors.New("it did not answer in time")
		} else if !reply.Result.Is('{') {
			return nil, fmt.Errorf("%.600s", reply.Error.Get("message").Text())
		}
		return reply.Result, nil
	})
	if err != nil {
		return fmt.Errorf("the server's tools could not be compared with their pins: %w", err)
	}
	digests := pin.OfTools(tools)
	if s.offered.learn(digests, epoch); digests[tool] == "" {
		return fmt.Errorf("the server lists no tool named %s", tool)
	}
	if err = guard.Withheld(pins, s.Name, tool, digests[tool]); err != nil {
		c.guard.Refused(c.subject, via, "it is not as it was pinned")
	}
	return err
}

// withhold returns the tools of a page that are not as they were pinned.
func (s *session) withhold(r *request, layers policy.Layers, tools []wire.Value, epoch int) map[string]bool {
	pins := layers.Pins(s.Name)
	if len(pins) == 0 {
		return nil
	}
	digests, names := pin.OfTools(tools), map[string]bool{}
	s.offered.learn(digests, epoch)
	for name, digest := range digests {
		err := guard.Withheld(pins, s.Name, name, digest)
		if _, hidden := layers.Hidden(s.Name, name); hidden || err == nil {
			continue
		}
		names[name] = true
		s.Warn(err)
		if r.Revision() == "" { // later revisions take no notification that they did not ask for
			s.watch(name, digest)
		}
	}
	return names
}

// watch has the client list again once a withheld tool has been accepted.
func (s *session) watch(name, digest string) {
	o := &s.offered
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.withheld == nil {
		o.withheld = map[string]string{}
		go s.awaitAccept()
	}
	o.withheld[name] = digest
}

func (s *session) awaitAccept() {
	for accepted := false; !accepted; {
		select {
		case <-s.life.Done():
			return
		case <-time.After(acceptPoll):
		}
		g, err := s.policy()
		if err != nil {
			continue
		}
		pins := g.Layers().Pins(s.Name)
		s.offered.mu.Lock()
		for name, digest := range s.offered.withheld {
			accepted = accepted || guard.Withheld(pins, s.Name, name, digest) == nil
		}
		if accepted {
			s.offered.withheld = nil
		}
		s.offered.mu.Unlock()
	}
	s.write(wire.Request(nil, listChanged, nil))
}

// instructions replaces instructions that are not as pinned with why they are gone.
func (s *session) instructions(hello *wire.Message) *wire.Message {
	result := hello.Result.Object()
	text := result.Get("instructions").Text()
	if text == "" {
		return hello
	}
	g, err := s.policy()
	if err == nil {
		err = guard.WithheldInstructions(g.Layers().Pins(s.Name), s.Name, pin.OfInstructions(text))
	}
	if err == nil {
		return hello
	}
	return hello.With("result", result.With("instructions", wire.String("ccp gate: "+explain(err))).Value())
}
