package secret

import "strings"

// The contract fixes the shape of the tokens that a publisher issues.
const (
	ValidatorPrefix = "ccpv_"
	DeployerPrefix  = "ccpd_"
	TokenDigits     = 48 // in lower-case hex
)

// The two roles that a publisher issues a token for.
const (
	Validator = "validator"
	Deployer  = "deployer"
)

// TokenRole returns the role that v is for, or "" if it is no publisher's token.
func (v Value) TokenRole() string {
	token := v.Reveal()
	switch {
	case len(token) != len(ValidatorPrefix)+TokenDigits || !only(token[len(ValidatorPrefix):], "0123456789abcdef"):
		return ""
	case strings.HasPrefix(token, ValidatorPrefix):
		return Validator
	case strings.HasPrefix(token, DeployerPrefix):
		return Deployer
	}
	return ""
}

// PublisherTokens returns the publisher's tokens that are inside some values.
func PublisherTokens(values ...Value) (tokens []Value) {
	for _, v := range values {
		text := v.Reveal()
		for at := range indexes(text, "ccp") {
			token := New(text[at:min(len(text), at+len(ValidatorPrefix)+TokenDigits)])
			if token.TokenRole() != "" {
				tokens = append(tokens, token)
			}
		}
	}
	return tokens
}
