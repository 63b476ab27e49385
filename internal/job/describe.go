package job

import (
	"cmp"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
)

// Describe returns the Start of a command that is about to run, without its time and pid.
// The error is a warning about a malformed setting, which was ignored. The Start is usable even then.
func Describe(argv []string, named Names) (*Start, error) {
	host, _ := os.Hostname()
	s := &Start{
		Seed:       [2]uint64{rand.Uint64(), rand.Uint64()},
		Executable: strings.ToValidUTF8(filepath.Base(argv[0]), "\uFFFD"),
		Program:    strings.ToValidUTF8(programName(argv), "\uFFFD"),
	}
	// Jaeger mistakes a kernel that outlasts its parent for clock skew, and moves it, unless both resources
	// are from one host. One of its APIs compares ip, and the other host.name.
	s.Resource = []Attribute{{ServiceName, s.Program}, {"host.name", cmp.Or(host, "localhost")}, {"ip", hostAddress()}}
	s.Override(kubernetes(host))
	_, s.Variables = OwnPlace()
	overrides, err := Overrides(named)
	s.Override(overrides)
	return s, err
}
