package ccpdclient

import (
	"errors"
	"net/http"
	"net/url"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/httpx"
	"ccp/pkg/base/secret"
	"ccp/pkg/frost"
)

// RefusalCode returns the server's reason for err, or "" if err is no refusal.
func RefusalCode(err error) frost.ErrorCode {
	if refusal, ok := errors.AsType[*frost.Error](err); ok {
		return refusal.Code
	}
	return ""
}

// Untrusted is the error for something from the server that did not verify.
func Untrusted(what string, err error) error {
	if fault.CodeOf(err) == fault.Unreachable {
		return err // a later trust root could not be fetched, so nothing is known yet
	}
	refusal := fault.Refused.Errorf("the server's %s is refused: %w", what, err)
	if errors.Is(err, frost.ErrFormat) {
		return refusal.Hint("upgrade ccp")
	}
	if errors.Is(err, frost.ErrUntrustedKey) {
		return refusal.Hint("tell the admin: if the server was restored from a backup, they must finish the steps " +
			"that 'ccpd restore' gave, and publish again; if not, something else may answer in its place")
	}
	return refusal.Hint("check that no proxy or sign-in page answers in the server's place, then tell its operator")
}

// StatusError explains a status other than 200. It masks token in the server's message.
func StatusError(u *url.URL, status int, body []byte, token secret.Value) error {
	origin := httpx.Origin(u)
	var reply frost.ErrorReply
	fromCcpd := frost.Decode(body, &reply) == nil && reply.Error != nil && reply.Error.Code != ""
	switch {
	case status >= 500, status == http.StatusTooManyRequests, status == http.StatusRequestTimeout:
		return fault.Unreachable.Errorf("%s cannot serve this now: HTTP %d", origin, status).Hint("try again later")
	case fromCcpd:
		reply.Error.Message = secret.Redact(reply.Error.Message, token)
		return fault.Failed.Errorf("%s refused: %.500w", origin, reply.Error)
	case status == http.StatusRequestEntityTooLarge:
		return fault.Failed.Errorf("a proxy in front of %s found the request too large", origin).
			Hint("raise its limit for %s", u.Path)
	case status == http.StatusForbidden:
		return fault.Unreachable.
			Errorf("a filter in front of %s turned the request away with HTTP 403, which ccpd never does", origin).
			Hint("have the proxy, firewall or bot filter let this machine and the user agent ccp through")
	case status >= 300 && status < 400:
		return fault.Unreachable.Errorf("%s answered with a redirect (HTTP %d), which ccp does not follow",
			origin, status).
			Hint("if that is a sign-in page, connect to the right network first")
	}
	return NotCcpd(origin, status)
}

// NotCcpd is the error for a reply that no ccpd would give.
func NotCcpd(server string, status int) error {
	return fault.Unreachable.Errorf("what answers at %s is not ccpd: HTTP %d", server, status).
		Hint("check the network and the proxy, and that ccpd runs at that address")
}
