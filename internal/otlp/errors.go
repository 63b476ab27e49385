package otlp

import (
	"errors"
	"strings"
	"time"

	"github.com/gpuspan/gpuspan/internal/lazy"
)

var (
	// ErrNoCollector means that no endpoint was named and no trusted collector listens at the default
	// one, or that a variable turns sending off.
	ErrNoCollector = errors.New("no collector")
	// ErrNoMetrics means that metrics have nowhere to go, or that the backend there takes none.
	ErrNoMetrics = errors.New("no backend for metrics")
)

// Ignored is the warning about a variable that has no effect.
type Ignored string

func (i Ignored) Error() string { return string(i) }

// Unusable is the error for a wrong variable that cannot be ignored, because data would then go to
// another place, or with less protection, than the user intended.
type Unusable struct{ error }

// Untrusted is the error for a listener at the default endpoint that belongs to another user, or whose owner is unknown.
type Untrusted struct{ error }

// A Partial is the answer of a collector that has taken a request, but has rejected some of its
// items or has a warning. The request must not be sent again.
type Partial struct {
	Rejected uint64
	text     string
}

func (p *Partial) Error() string { return p.text }

// A Failure means that a request is not known to have been taken. Its text is short, and holds no secret.
type Failure struct {
	Transient     bool      // OTLP allows another attempt
	Misconfigured bool      // a setting seems wrong, so a quick retry will not help
	NotBefore     time.Time // the end of the wait that the collector has asked for, if it has

	tooLarge    bool
	unsupported bool // the backend does not take this signal
	text        string
	cause       error
}

func (f *Failure) Error() string { return f.text }
func (f *Failure) Unwrap() error { return f.cause }

// IsTransient reports whether err is a [*Failure] after which OTLP allows another attempt.
func IsTransient(err error) bool {
	failure, ok := errors.AsType[*Failure](err)
	return ok && failure.Transient
}

// IsTooLarge reports whether err is a [*Failure] that a smaller request may avoid.
func IsTooLarge(err error) bool {
	failure, ok := errors.AsType[*Failure](err)
	return ok && failure.tooLarge
}

// saysTooLarge matches how servers refuse a request for its size, where their status does not tell.
var saysTooLarge = lazy.Regexp(`(?i)too large|larger than max|exceeds maximum size`)

// excerpt makes one short line of a server's text. It hides secrets, since a server may quote what it has refused.
func (s *settings) excerpt(text string) string {
	const longest = 400
	for _, secret := range s.secrets {
		text = strings.ReplaceAll(text, secret, "(hidden)")
	}
	text = strings.Join(strings.Fields(text), " ")
	if len(text) > longest {
		text = text[:longest] + "…"
	}
	return strings.ToValidUTF8(text, "")
}
