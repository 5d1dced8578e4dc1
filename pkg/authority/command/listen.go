package command

import (
	"crypto/tls"
	"log/slog"
	"net/netip"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"ccp/pkg/authority/server"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/secret"
	"ccp/pkg/frost"
)

// listenOptions are serve's flags for TLS, limits and logging.
type listenOptions struct {
	certFile, keyFile string
	proxies           []string
	rate              int
	requestSize       string
	verbose           bool
}

func (o *listenOptions) register(cmd *cobra.Command) {
	f := cmd.Flags()
	f.StringVar(&o.certFile, "tls-cert", "",
		"serve https with the PEM certificate chain in `FILE`; a renewed one is picked up")
	f.StringVar(&o.keyFile, "tls-key", "", "the certificate's PEM private key, in `FILE`")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	f.StringSliceVar(&o.proxies, "trusted-proxy", nil,
		"believe X-Forwarded-For from this `ADDR` or CIDR range; repeatable")
	f.IntVar(&o.rate, "rate-limit", 0,
		"allow each client address `N` requests a second, in bursts of ten times that; -1 for no limit (default "+
			humanize.Comma(server.DefaultRateLimit)+", and no limit for loopback)")
	f.StringVar(&o.requestSize, "max-request-size", humanize.IBytes(server.DefaultRequestBytes),
		"refuse an attestation larger than `SIZE`, at most 128MiB; above the default, allow 16 times that in memory")
	f.BoolVar(&o.verbose, "log-requests", false, "log every request, not only changes and refusals")
}

func (o *listenOptions) limits() (l server.Limits, err error) {
	size, err := humanize.ParseBytes(o.requestSize)
	if err != nil || size < 1<<10 || size > frost.MaxAttestationBytes {
		return l, fault.Usage.Errorf("--max-request-size is %q; want a size from 1KiB to 128MiB", o.requestSize)
	}
	l.Rate, l.RequestBytes = min(o.rate, 1<<24), int64(size)
	for _, text := range o.proxies {
		prefix, err := netip.ParsePrefix(text)
		if addr, addrErr := netip.ParseAddr(text); addrErr == nil {
			prefix = netip.PrefixFrom(addr.Unmap(), addr.Unmap().BitLen())
		} else if err != nil {
			return l, fault.Usage.Errorf(
				"--trusted-proxy is %q; want an address such as 127.0.0.1, or a range such as 10.0.0.0/8", text)
		}
		l.Proxies = append(l.Proxies, prefix)
	}
	return l, nil
}

// logger writes JSON lines to stderr, with anything shaped like a secret masked.
func (a *app) logger(o listenOptions) *slog.Logger {
	options := &slog.HandlerOptions{ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
		if _, isErr := attr.Value.Any().(error); isErr || attr.Value.Kind() == slog.KindString {
			attr.Value = slog.StringValue(secret.Redact(attr.Value.String()))
		}
		return attr
	}}
	if o.verbose {
		options.Level = slog.LevelDebug
	}
	return slog.New(slog.NewJSONHandler(a.ui.Err, options))
}

// certificateAge is how long a certificate is used before its files are read again.
const certificateAge = time.Minute

// tlsConfig returns nil for plain HTTP.
func (a *app) tlsConfig(o listenOptions, log *slog.Logger, now func() time.Time) (*tls.Config, error) {
	if o.certFile == "" && o.keyFile == "" {
		return nil, nil //nolint:nilnil // no TLS is not an error
	}
	load := func() (*tls.Certificate, error) {
		certificate, err := tls.LoadX509KeyPair(a.env.Abs(o.certFile), a.env.Abs(o.keyFile))
		return &certificate, err
	}
	current, err := load()
	if err != nil {
		return nil, fault.Usage.Wrap(err).
			Hint("--tls-cert and --tls-key name a PEM certificate chain and its private key")
	}
	var mu sync.Mutex
	loaded := now()
	certificate := func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		mu.Lock()
		defer mu.Unlock()
		if now().Sub(loaded) > certificateAge {
			loaded = now()
			if renewed, err := load(); err == nil {
				current = renewed
			} else {
				log.Warn("keeping the certificate that was loaded before", "error", err)
			}
		}
		return current, nil
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: certificate}, nil
}
