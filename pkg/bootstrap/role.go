package bootstrap

import "ccp/pkg/secret"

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

var tokenShape = pattern(`ccp[vd]_[0-9a-f]{48}`)

// HasToken reports whether there is a publisher's token anywhere in data.
func HasToken(data []byte) bool { return tokenShape().Match(data) }

// Tokens returns the publisher's tokens that are inside some values.
func Tokens(values []secret.Value) []secret.Value {
	var tokens []secret.Value
	for _, v := range values {
		for _, token := range tokenShape().FindAllString(v.Reveal(), -1) {
			tokens = append(tokens, secret.New(token))
		}
	}
	return tokens
}
