package otlp

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	envPrefix      = "OTEL_EXPORTER_OTLP_"
	defaultTimeout = 10 * time.Second
)

// An environment reads one signal's variables. As OpenTelemetry's specification asks, an invalid value
// causes a warning and is then treated as unset.
type environment struct {
	signal
	warn func(error)
}

func getenv(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// names returns the variables that can give a setting. The first wins.
func (s signal) names(suffix string) []string {
	return []string{envPrefix + s.name + "_" + suffix, envPrefix + suffix}
}

// setting returns the variable that gives a setting, and its value, which is empty if none does.
func (s signal) setting(suffix string) (name, value string) {
	for _, name = range s.names(suffix) {
		value = getenv(name)
		if value != "" {
			break
		}
	}
	return name, value
}

func (e environment) ignore(name, fix string) {
	e.warn(Ignored(fmt.Sprintf("ignoring %s=%.80q: %s", name, getenv(name), fix)))
}

// choice returns, in lower case, the first value of the variables that is one of the choices, or "".
func (e environment) choice(names []string, fix string, choices ...string) string {
	for _, name := range names {
		value := strings.ToLower(getenv(name))
		if slices.Contains(choices, value) {
			return value
		}
		if value != "" {
			e.ignore(name, fix)
		}
	}
	return ""
}

// number returns the first value of the variables that is a whole number and not negative.
func (e environment) number(names []string, fix string) (n int, found bool) {
	for _, name := range names {
		value, err := strconv.ParseUint(getenv(name), 10, 31)
		if err == nil {
			return int(value), true
		}
		if getenv(name) != "" {
			e.ignore(name, fix)
		}
	}
	return 0, false
}

// sdkDisabled describes the variable that turns all signals off, or returns "" if it does not.
func (e environment) sdkDisabled() string {
	if e.choice([]string{"OTEL_SDK_DISABLED"}, "use true or false", "true", "false") == "true" {
		return "OTEL_SDK_DISABLED is true"
	}
	return ""
}

// otherExporter describes the variable that sends the signal nowhere, or by other means than OTLP.
// It returns "" if OTLP is wanted.
func (e environment) otherExporter() string {
	name, other := "OTEL_"+e.name+"_EXPORTER", ""
	for kind := range strings.FieldsSeq(strings.ReplaceAll(strings.ToLower(getenv(name)), ",", " ")) {
		switch kind {
		case "otlp", "otlp_proto_grpc", "otlp_proto_http": // Python's SDK has the longer names
			return ""
		case "none", "console", "logging", "logging-otlp", "otlp/stdout", "prometheus", "zipkin", "jaeger":
			other = name + " is " + kind
		}
	}
	if other == "" && getenv(name) != "" {
		e.ignore(name, "use otlp or none")
	}
	return other
}
