package exporter

import (
	"context"
	"errors"
	"net/url"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/gpuspan/gpuspan/internal/lazy"
)

// The clients tell these cases only by errors of internal types.
var (
	partialSuccess = lazy.Regexp(`(?s)^OTLP partial success: .*\((\d+) spans rejected\)$`)
	retriesRanOut  = lazy.Regexp(`^(max retry time|exporter export timeout)`)
	retriedHTTP    = lazy.Regexp(`: retry-able request failure`)
)

// rejectedSpans reports whether the collector took a batch in part, and how much it left.
func rejectedSpans(err error) (n uint64, partial bool) {
	if err == nil {
		return 0, false
	}
	match := partialSuccess().FindStringSubmatch(err.Error())
	if match == nil {
		return 0, false
	}
	n, _ = strconv.ParseUint(match[1], 10, 64)
	return n, true
}

// isTransient reports whether OTLP's rules allow another try at a batch that the client has run
// out of time for.
func isTransient(err error) bool {
	switch status.Code(err) {
	case codes.OK:
		return false
	case codes.Canceled, codes.DeadlineExceeded, codes.Aborted, codes.OutOfRange, codes.Unavailable, codes.DataLoss:
		return true
	}
	unanswered := errors.As(err, new(*url.Error))
	return unanswered || retriesRanOut().MatchString(err.Error()) || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)
}

// isUnavailable reports whether err says why the collector could not be reached, or was too busy.
func isUnavailable(err error) bool {
	return status.Code(err) == codes.Unavailable || retriedHTTP().MatchString(err.Error())
}

type redacted struct {
	error
	text string
}

func (r redacted) Error() string { return r.text }
func (r redacted) Unwrap() error { return r.error }

// redact takes headers' values out of an error, since a server may quote what it has refused.
func (s signal) redact(err error) error {
	const shortestSecret = 4
	text := err.Error()
	_, headers := s.setting("HEADERS")
	for header := range strings.SplitSeq(headers, ",") {
		_, value, _ := strings.Cut(header, "=")
		decoded, _ := url.PathUnescape(value)
		for _, word := range strings.Fields(value + " " + decoded) {
			if len(word) >= shortestSecret {
				text = strings.ReplaceAll(text, word, "(hidden)")
			}
		}
	}
	return redacted{err, text}
}
