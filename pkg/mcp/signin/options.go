package signin

import (
	"ccp/pkg/base/fault"
	"ccp/pkg/base/httpx"
	"ccp/pkg/base/secret"
)

const loopback = "127.0.0.1"

// Options are what a provider may need that a server does not tell. All may be empty.
type Options struct {
	ClientID          string // of a client that the issuer already knows
	ClientSecret      secret.Value
	ClientMetadataURL string // used where the issuer takes client ID metadata documents
	CallbackHost      string // in the redirect URI: 127.0.0.1 or localhost
	Port              int    // of the callback
	Issuer            string // that the metadata must name, wherever it was found
	Audience          string // to ask for, and to accept in a token
}

// Check refuses options that cannot work.
func (o Options) Check() error {
	switch {
	case o.Port < 0 || o.Port > 65535:
		return fault.Usage.Errorf("--port must be from 1 to 65535")
	case o.CallbackHost != "" && o.CallbackHost != loopback && o.CallbackHost != "localhost":
		return fault.Usage.Errorf("--callback-host must be 127.0.0.1 or localhost")
	case o.Issuer != "":
		_, err := httpx.ParseSecureURL("--issuer", o.Issuer)
		return err
	}
	return nil
}
