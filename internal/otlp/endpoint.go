package otlp

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const (
	protocolGRPC = "grpc"
	protocolHTTP = "http/protobuf"
	protocolJSON = "http/json"

	grpcPort, httpPort = "4317", "4318"
)

// A target is where and how a signal is sent.
type target struct {
	url       *url.URL
	protocol  string
	defaulted bool // nobody named an endpoint
}

// String names the endpoint and the protocol. It leaves out the URL's query, which may hold a secret.
func (t target) String() string {
	return fmt.Sprintf("%s (%s)", withoutQuery(t.url), t.protocol)
}

func withoutQuery(u *url.URL) *url.URL {
	return &url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}
}

// address returns host:port, with the scheme's default port if the endpoint names none.
func (t target) address() string {
	return net.JoinHostPort(t.url.Hostname(), cmp.Or(t.url.Port(), map[string]string{"http": "80", "https": "443"}[t.url.Scheme]))
}

// resolve chooses the endpoint and the protocol from c and the variables. If the endpoint is wrong and
// comes from a variable, the error is an [Unusable].
func (e environment) resolve(c Config) (t target, err error) {
	if t.protocol, err = e.protocol(c.Protocol); err != nil {
		return t, err
	}
	variable, text := "", strings.TrimSpace(c.Endpoint)
	if text == "" {
		variable, text = e.setting("ENDPOINT")
	}
	localPort := grpcPort
	if t.protocol != "" && t.protocol != protocolGRPC {
		localPort = httpPort
	}
	t.defaulted = text == ""
	if t.defaulted {
		text = "http://localhost:" + cmp.Or(c.defaultPort, localPort)
	}
	if t.url, err = e.parseEndpoint(text); err != nil {
		err = fmt.Errorf("%s is not usable: %w; write it as http://host:4317", cmp.Or(variable, "the endpoint"), err)
		if variable != "" {
			err = Unusable{err}
		}
		return t, err
	}

	path := strings.TrimRight(t.url.EscapedPath(), "/")
	base, complete := cutSuffixFold(path, traces.path)
	if !complete {
		base, complete = cutSuffixFold(path, e.path)
	}
	if t.protocol == "" {
		t.protocol = protocolGRPC
		if complete || t.url.Port() == httpPort {
			t.protocol = protocolHTTP
		}
	}
	hasScheme := strings.Contains(text, "://")
	if t.protocol != protocolGRPC && hasScheme && variable == e.names("ENDPOINT")[0] {
		t.url.Path = cmp.Or(t.url.Path, "/") // OTLP requires that a URL given for one signal is used unchanged
		return t, nil
	}
	if isLocal(t.url) && t.url.Port() == "" && path == "" && (!hasScheme || t.url.Scheme == "http") {
		t.url.Host = net.JoinHostPort(t.url.Hostname(), localPort)
	}
	switch {
	case t.protocol == protocolGRPC:
		t.url = &url.URL{Scheme: t.url.Scheme, Host: t.url.Host}
		if t.url.Scheme == "http" {
			t.url.Host = t.address()
		}
	case complete:
		setPath(t.url, base+e.path)
	case path == "" || variable == envPrefix+"ENDPOINT": // a base for every signal
		setPath(t.url, path+e.path)
	}
	return t, nil
}

func setPath(u *url.URL, escaped string) {
	u.Path, _ = url.PathUnescape(escaped)
	u.RawPath = escaped
}

func cutSuffixFold(s, suffix string) (before string, found bool) {
	n := len(s) - len(suffix)
	if n >= 0 && strings.EqualFold(s[n:], suffix) {
		return s[:n], true
	}
	return s, false
}

func isLocal(u *url.URL) bool {
	ip := net.ParseIP(u.Hostname())
	return strings.EqualFold(u.Hostname(), "localhost") || ip.IsLoopback() || ip.IsUnspecified()
}

// protocol returns the named protocol. If none is named, it returns the one that the variables set, or "".
func (e environment) protocol(named string) (string, error) {
	const fix = "use grpc, http/protobuf or http/json"
	choices := []string{protocolGRPC, protocolHTTP, protocolJSON, "http"}
	protocol := strings.ToLower(strings.TrimSpace(named))
	if protocol == "" {
		protocol = e.choice(e.names("PROTOCOL"), fix, choices...)
	} else if !slices.Contains(choices, protocol) {
		return "", fmt.Errorf("the protocol is %q; %s", named, fix)
	}
	if protocol == "http" {
		return protocolHTTP, nil
	}
	return protocol, nil
}

// parseEndpoint turns an endpoint as a user writes it into a URL. Its errors never quote the whole text,
// which may hold a password.
func (e environment) parseEndpoint(text string) (*url.URL, error) {
	bare, lower := !strings.Contains(text, "://"), strings.ToLower(text)
	switch {
	case lower == "none" || lower == "off":
		return nil, fmt.Errorf("%q names no host, and only --endpoint none sends nothing", text)
	case bare && (strings.HasPrefix(lower, "http:") || strings.HasPrefix(lower, "https:")):
		return nil, errors.New("its scheme lacks a slash")
	case strings.Trim(text, "0123456789") == "":
		text = ":" + text
	}
	if bare && strings.HasPrefix(text, ":") {
		text = "localhost" + text
	}
	if bare {
		text = "https://" + text
	}
	beforeQuery, _, _ := strings.Cut(text, "?")
	if strings.Contains(beforeQuery, "@") {
		return nil, fmt.Errorf("it has a user name, which belongs in %sHEADERS", envPrefix)
	}
	u, err := url.Parse(text)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	if u.Scheme == "grpc" {
		u.Scheme = "http"
	}
	port, _ := strconv.Atoi(cmp.Or(u.Port(), "1"))
	switch {
	case u.Scheme != "http" && u.Scheme != "https":
		return nil, fmt.Errorf("its scheme is %q", u.Scheme)
	case u.Hostname() == "":
		return nil, errors.New("it has no host")
	case strings.HasSuffix(u.Host, ":"):
		return nil, errors.New("no port follows its colon")
	case port < 1 || port > 65535:
		return nil, fmt.Errorf("there is no port %s", u.Port())
	}
	if e.insecure(isLocal(u)) && bare {
		u.Scheme = "http"
	}
	u.Fragment, u.RawFragment = "", ""
	return u, nil
}

// insecure reports whether an endpoint without a scheme is unencrypted. An unknown value of the variable
// counts as false, so that a mistake never sends anything in the clear.
func (e environment) insecure(local bool) bool {
	name, value := e.setting("INSECURE")
	if value == "" {
		return local
	}
	return e.choice([]string{name}, "it counts as false; use true or false", "true", "false") == "true"
}
