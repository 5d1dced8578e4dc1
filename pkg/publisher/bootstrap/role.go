package bootstrap

import (
	"bytes"

	"ccp/pkg/base/secret"
)

// ServerName returns the name that the contract gives a role's server.
func ServerName(role string) string { return "company-cloudflare-" + role }

// IsServer reports whether name is one of the contract's two servers.
func IsServer(name string) bool { return name == ServerName(Validator) || name == ServerName(Deployer) }

// TokenRole returns the role that a token is for, or "" if it is no publisher's token.
func TokenRole(token string) string {
	switch {
	case isHex(token, validatorPrefix, tokenDigits):
		return Validator
	case isHex(token, deployerPrefix, tokenDigits):
		return Deployer
	}
	return ""
}

// find returns every publisher's token in data.
func find(data []byte) (tokens []secret.Value) {
	const length = len(validatorPrefix) + tokenDigits
	for {
		i := bytes.Index(data, []byte("ccp"))
		if i < 0 || i+length > len(data) {
			return tokens
		}
		if token := string(data[i : i+length]); TokenRole(token) != "" {
			tokens = append(tokens, secret.New(token))
		}
		data = data[i+1:]
	}
}

// HasToken reports whether there is a publisher's token anywhere in data.
func HasToken(data []byte) bool { return find(data) != nil }

// Tokens returns the publisher's tokens that are inside some values.
func Tokens(values []secret.Value) []secret.Value {
	var tokens []secret.Value
	for _, v := range values {
		tokens = append(tokens, find([]byte(v.Reveal()))...)
	}
	return tokens
}
