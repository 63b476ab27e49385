package job

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
)

// Names holds the service name and the job id that the user has chosen. Each may be empty.
type Names struct{ Service, Job string }

// Overrides returns the resource attributes that the user has set, in rising precedence:
// OTEL_RESOURCE_ATTRIBUTES, OTEL_SERVICE_NAME, then named. The error is a warning about a malformed
// entry, which was ignored. All other entries are returned even then.
func Overrides(named Names) (attributes []Attribute, err error) {
	for entry := range strings.SplitSeq(os.Getenv("OTEL_RESOURCE_ATTRIBUTES"), ",") {
		key, value, isPair := strings.Cut(entry, "=")
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		// As in the SDK, a value with a stray percent sign is taken as it is.
		if decoded, err := url.PathUnescape(value); err == nil {
			value = decoded
		}
		switch {
		case !isPair && key == "": // appending to an unset variable leaves an empty entry
		case !isPair || key == "":
			err = fmt.Errorf("ignoring %.80q in OTEL_RESOURCE_ATTRIBUTES, which must read key=value,key=value", entry)
		case key != ServiceName || value != "":
			attributes = append(attributes, Attribute{key, value})
		}
	}
	named.Service = cmp.Or(named.Service, strings.TrimSpace(os.Getenv("OTEL_SERVICE_NAME")))
	for _, a := range []Attribute{{ServiceName, named.Service}, {JobID, named.Job}} {
		if a.Value != "" {
			attributes = append(attributes, a)
		}
	}
	return attributes, err
}

// Override sets resource attributes, and replaces any that have the same keys.
func (s *Start) Override(attributes []Attribute) {
	for _, a := range attributes {
		a = Attribute{strings.ToValidUTF8(a.Key, "\uFFFD"), strings.ToValidUTF8(a.Value, "\uFFFD")} // a recording holds only valid UTF-8
		s.Resource = append(slices.DeleteFunc(s.Resource, func(old Attribute) bool { return old.Key == a.Key }), a)
	}
}

// Service returns the service's name.
func (s *Start) Service() string { return cmp.Or(s.attribute(ServiceName), s.Program) }

// Host returns the name of the run's host.
func (s *Start) Host() string { return s.attribute("host.name") }

func (s *Start) attribute(key string) string {
	for _, a := range s.Resource {
		if a.Key == key {
			return a.Value
		}
	}
	return ""
}

func hostAddress() string {
	addresses, _ := net.InterfaceAddrs()
	for _, a := range addresses {
		if n, ok := a.(*net.IPNet); ok && n.IP.IsGlobalUnicast() && n.IP.To4() != nil {
			return n.IP.String()
		}
	}
	return "127.0.0.1"
}
