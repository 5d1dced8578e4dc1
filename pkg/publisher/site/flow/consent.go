package flow

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"ccp/pkg/base/fault"
)

// A consent is a typed confirmation.
type consent struct {
	shown  json.RawMessage // what it is bound to
	second json.RawMessage // that as fetched again, if only stamps differed
}

// terms returns what a confirmation is bound to: settled values, which may not
// change at all, and a server's answers, which may hold stamps.
func terms(answers document, settled ...any) json.RawMessage {
	return ordered(marshal(document{"answers": marshal(answers), "settled": quote(digest(settled...))}))
}

// confirm asks for a phrase that only the lines just shown can have given.
func (s *session) confirm(verb string, shown json.RawMessage, then func(*consent) Step) Step {
	phrase := fmt.Sprintf("%s %s %.6s", verb, s.Project, digest(shown))
	return Ask{fmt.Sprintf("To go ahead, type '%s':", phrase), func(typed string) Step {
		if strings.Join(strings.Fields(typed), " ") != phrase {
			return s.end(fault.Usage.Errorf("that is not the confirmation, so nothing was changed").Hint("run this again to see the plan anew"))
		}
		return then(&consent{shown: shown})
	}}
}

var stampName = pattern(`(?:\.id|Id|_id|At|_at|(?i:time|timestamp|nonce))$`)

func isStamp(path string) bool {
	return stampName().MatchString(path) && !strings.HasSuffix(path, "artifactId")
}

// uphold goes ahead if the terms, fetched anew, are those that were confirmed.
// An id or time that the server makes up for each answer says nothing about the
// site. One that has differed proves to be such by differing once more.
func (s *session) uphold(c *consent, now json.RawMessage, fetchAgain, goAhead func() Step) Step {
	changed := differences("", c.shown, now)
	switch {
	case len(changed) == 0:
		return goAhead()
	case slices.ContainsFunc(changed, func(path string) bool { return !isStamp(path) }):
	case c.second == nil:
		c.second = now
		return Sleep{time.Second, func(time.Time) Step { return fetchAgain() }} // so that a clock has moved on
	case slices.Equal(changed, differences("", c.second, now)):
		return goAhead()
	}
	return s.void()
}

// differences returns the paths of the members in which two values differ. A list
// is what a plan will do, so it is not entered, and its path is never a stamp's.
func differences(path string, a, b json.RawMessage) (paths []string) {
	if bytes.Equal(a, b) {
		return nil
	}
	x, y := parse(a), parse(b)
	names := slices.Sorted(maps.Keys(x))
	switch {
	case isScalar(a) && isScalar(b):
		return []string{path}
	case len(x) == 0 || strings.Count(path, ".") > maxDepth || !slices.Equal(names, slices.Sorted(maps.Keys(y))):
		return []string{path + "[]"}
	}
	for _, name := range names {
		paths = append(paths, differences(path+"."+name, x[name], y[name])...)
	}
	return paths
}

func isScalar(v json.RawMessage) bool { return v[0] != '{' && v[0] != '[' }

func (s *session) void() Step {
	return s.end(fault.Drifted.Errorf("the confirmation is void, because what was shown has changed since; nothing was done").
		Hint("run this again to see the plan as it is now"))
}
