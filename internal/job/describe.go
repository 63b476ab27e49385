package job

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/sdk/resource"

	"github.com/gpuspan/gpuspan/internal/lazy"
)

// Names are what the user has called a run. Each may be empty.
type Names struct{ Service, Job string }

// Describe returns the Start of a command that is about to run, without its time and pid.
func Describe(argv []string, named Names) (*Start, error) {
	host, _ := os.Hostname()
	s := &Start{
		Seed:       [2]uint64{rand.Uint64(), rand.Uint64()},
		Executable: strings.ToValidUTF8(filepath.Base(argv[0]), "\uFFFD"),
		Program:    strings.ToValidUTF8(programName(argv), "\uFFFD"),
	}
	// Jaeger takes a kernel that outlasts its parent for clock skew, and moves it, unless both
	// resources are from one host. One of its APIs goes by ip, the other by host.name.
	s.Resource = []Attribute{{ServiceName, s.Program}, {"host.name", cmp.Or(host, "localhost")}, {"ip", hostAddress()}}
	s.Override(kubernetes(host))
	_, s.Variables = OwnPlace()
	overrides, err := Overrides(named)
	s.Override(overrides)
	return s, err
}

// Overrides returns the resource attributes that the user has set, in rising precedence:
// OTEL_RESOURCE_ATTRIBUTES, OTEL_SERVICE_NAME, then named.
func Overrides(named Names) ([]Attribute, error) {
	r, err := resource.New(context.Background(), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES must read key=value,key=value: %w", err)
	}
	var attributes []Attribute
	for _, a := range r.Attributes() {
		if a.Key != ServiceName || a.Value.AsString() != "" {
			attributes = append(attributes, Attribute{string(a.Key), a.Value.AsString()})
		}
	}
	for _, a := range []Attribute{{ServiceName, named.Service}, {JobID, named.Job}} {
		if a.Value != "" {
			attributes = append(attributes, a)
		}
	}
	return attributes, nil
}

// Override sets resource attributes.
func (s *Start) Override(attributes []Attribute) {
	for _, a := range attributes {
		a = Attribute{strings.ToValidUTF8(a.Key, "\uFFFD"), strings.ToValidUTF8(a.Value, "\uFFFD")} // as a recording needs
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

var (
	launcher = lazy.Regexp(`^(python[\d.]*t?|torchrun|accelerate|deepspeed|uv|(ba|z|da)?sh|julia|env|mpirun|mpiexec|srun)$`)
	script   = lazy.Regexp(`^[^-=\s][^=\n]*\.(py|sh|jl)$`)
)

// ProgramOf names what a descendant runs. An interpreter is taken to run the command's script.
func (s *Start) ProgramOf(executable string) string {
	if launcher().MatchString(executable) && s.Program != s.Executable {
		return s.Program
	}
	return executable
}

// programName looks past an interpreter or launcher to what it runs.
func programName(argv []string) string {
	name := filepath.Base(argv[0])
	if !launcher().MatchString(name) {
		return name
	}
	for i, arg := range argv[1:] {
		previous := argv[i]
		switch {
		case arg == "-c":
			return name
		case script().MatchString(arg):
			return filepath.Base(arg)
		case previous == "-m" && name != "srun" && !strings.HasPrefix(arg, "torch.distributed."):
			return arg
		}
	}
	return name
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
