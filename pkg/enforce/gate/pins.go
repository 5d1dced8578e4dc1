package gate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/rawjson"
	"ccp/pkg/enforce"
	"ccp/pkg/mcp/wire"
	"ccp/pkg/policy"
	"ccp/pkg/policy/pin"
)

// listLife is how long a list of tools is trusted, as many servers announce no change.
const listLife = 10 * time.Second

// offered is the digests of the tools that the server listed last.
type offered struct {
	mu      sync.Mutex
	epoch   int // counts the server's announcements of a change
	since   time.Time
	digests map[string]string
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

// CheckPins refuses a call to a tool that is not as it was pinned. Unless a recent
// list shows that it is, the gate asks the server itself.
func (c *call) CheckPins(ctx context.Context, pins []*policy.Pins) error {
	s, tool := c.s, c.subject.Tool
	if enforce.Withheld(pins, s.Name, tool, s.offered.digest(tool)) == nil {
		return nil
	}
	var meta rawjson.Value
	if c.modern {
		meta = wire.OwnMeta(c.Revision(), c.Meta("clientInfo"), c.Meta("clientCapabilities"))
	}
	epoch := s.offered.now()
	tools, err := s.Upstream.AllTools(meta, func(params rawjson.Value) (rawjson.Value, error) {
		reply := s.ownRequest(ctx, wire.ToolsList, params)
		if reply == nil {
			return nil, errors.New("it did not answer in time")
		}
		if !reply.Result.Is('{') {
			return nil, fmt.Errorf("%.600s", reply.Error.Get("message").Text())
		}
		return reply.Result, nil
	})
	if err != nil {
		return fmt.Errorf("the server's tools could not be compared with their pins: %w", err)
	}
	digests := pin.OfTools(tools)
	s.offered.learn(digests, epoch)
	if digests[tool] == "" {
		return fmt.Errorf("the server lists no tool named %s", tool)
	}
	return enforce.Withheld(pins, s.Name, tool, digests[tool])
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
		err = enforce.WithheldInstructions(g.Layers().Pins(s.Name), s.Name, pin.OfInstructions(text))
	}
	if err == nil {
		return hello
	}
	return hello.With("result", result.With("instructions", rawjson.String("ccp gate: "+fault.Describe(err))).Value())
}
