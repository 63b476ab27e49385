package otlp

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

// settings say how requests are made.
type settings struct {
	timeout time.Duration // zero for none
	gzip    bool
	headers map[string]string
	tls     *tls.Config // nil for a plain connection
	secrets []string    // texts that no message may show, the longest first
}

// settings reads the variables for requests to t. It fails with [Unusable] if the headers are malformed, since
// they may choose a tenant, or if t uses TLS and a certificate cannot be read.
func (e environment) settings(t target) (s settings, err error) {
	s.timeout = defaultTimeout
	ms, found := e.number(e.names("TIMEOUT"), "give whole milliseconds, such as 10000")
	if found {
		s.timeout = time.Duration(ms) * time.Millisecond
	}
	s.gzip = e.choice(e.names("COMPRESSION"), "use gzip or none", "gzip", "none") == "gzip"
	if s.headers, err = e.headers(); err != nil {
		return s, Unusable{err}
	}
	_, headers := e.setting("HEADERS")
	s.secrets = secretsIn(append(strings.Split(headers, ","), strings.Split(t.url.RawQuery, "&")...))

	secure, err := e.tls()
	switch {
	case t.url.Scheme == "https" && err != nil:
		return s, Unusable{err}
	case t.url.Scheme == "https":
		s.tls = secure
	case err != nil:
		e.warn(Ignored("ignoring a certificate, which an endpoint without TLS does not need: " + err.Error()))
	}
	return s, nil
}

func (s signal) headers() (map[string]string, error) {
	name, text := s.setting("HEADERS")
	headers := map[string]string{}
	for i, header := range strings.Split(text, ",") {
		if strings.TrimSpace(header) == "" {
			continue
		}
		key, value, found := strings.Cut(header, "=")
		key = strings.TrimSpace(key)
		value, err := url.PathUnescape(strings.TrimSpace(value))
		if !found || err != nil || !httpguts.ValidHeaderFieldName(key) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, fmt.Errorf("entry %d of %s is malformed; write key=value,key=value, with %%25 for a percent sign and %%2C for a comma", i+1, name)
		}
		headers[key] = value
	}
	return headers, nil
}

// secretsIn returns the words of the values of key=value pairs, both as written and decoded.
func secretsIn(pairs []string) (secrets []string) {
	const shortest = 4
	for _, pair := range pairs {
		key, value, found := strings.Cut(pair, "=")
		if !found {
			value = key
		}
		decoded, _ := url.PathUnescape(value)
		secrets = append(secrets, strings.Fields(value+" "+decoded)...)
	}
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	return slices.DeleteFunc(secrets, func(word string) bool { return len(word) < shortest })
}

func (s signal) tls() (*tls.Config, error) {
	config := new(tls.Config)
	name, path := s.setting("CERTIFICATE")
	if path != "" {
		pem, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("%s must name a PEM file: %w", name, err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s must name a PEM file, but %q holds no certificate", name, path)
		}
	}
	certName, cert := s.setting("CLIENT_CERTIFICATE")
	keyName, key := s.setting("CLIENT_KEY")
	if cert != "" || key != "" {
		pair, err := tls.LoadX509KeyPair(cert, key)
		if err != nil {
			return nil, fmt.Errorf("%s and %s must name the PEM files of one key pair: %w", certName, keyName, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
