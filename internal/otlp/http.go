package otlp

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"mime"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	statuspb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

const (
	typeProtobuf = "application/x-protobuf"
	typeJSON     = "application/json"

	longestAnswer = 4 << 20
	longestError  = 64 << 10
)

var gzipWriters = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

type httpTransport struct {
	client   *http.Client
	target   target
	settings settings
}

func newHTTP(t target, s settings) *httpTransport {
	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		TLSClientConfig:     s.tls,
		TLSHandshakeTimeout: 10 * time.Second,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 8,
		IdleConnTimeout:     90 * time.Second,
	}
	if t.defaulted {
		transport.DialContext = dialLocal
	}
	return &httpTransport{&http.Client{Transport: transport, CheckRedirect: checkRedirect}, t, s}
}

// checkRedirect allows a redirect only if it repeats the POST on the same host and does not drop TLS, so
// that neither the data nor the headers can leak.
func checkRedirect(next *http.Request, earlier []*http.Request) error {
	const most = 5
	last := earlier[len(earlier)-1].URL
	if next.Method != http.MethodPost || len(earlier) > most ||
		!strings.EqualFold(next.URL.Hostname(), last.Hostname()) || last.Scheme == "https" && next.URL.Scheme != "https" {
		return http.ErrUseLastResponse
	}
	return nil
}

func (h *httpTransport) close() { h.client.CloseIdleConnections() }

func (h *httpTransport) call(ctx context.Context, request, answer proto.Message) *Failure {
	post, err := h.newRequest(ctx, request)
	if err != nil {
		return &Failure{cause: err}
	}
	response, err := h.client.Do(post)
	if err != nil {
		return unanswered(err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return refusal(response)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, longestAnswer))
	if err != nil {
		return unanswered(err)
	}
	if !decodeAnswer(mediaType(response), body, answer) {
		kind := cmp.Or(mediaType(response), "no content type")
		return &Failure{cause: fmt.Errorf("its answer is not OTLP, so it may be a login page or a web UI: %s, %s: %s", response.Status, kind, body[:min(len(body), longestError)])}
	}
	return nil
}

func (h *httpTransport) newRequest(ctx context.Context, request proto.Message) (post *http.Request, err error) {
	var body []byte
	contentType := typeProtobuf
	spans, isSpans := request.(*collectorpb.ExportTraceServiceRequest)
	if isSpans && h.target.protocol == protocolJSON {
		contentType = typeJSON
		body, err = MarshalJSON(spans.ResourceSpans)
	} else {
		body, err = proto.Marshal(request)
	}
	if err != nil {
		return nil, err
	}
	if h.settings.gzip {
		body = compress(body)
	}
	if post, err = http.NewRequestWithContext(ctx, http.MethodPost, h.target.url.String(), bytes.NewReader(body)); err != nil {
		return nil, err
	}
	post.Header.Set("User-Agent", userAgent)
	for key, value := range h.settings.headers {
		post.Header.Set(key, value)
	}
	post.Header.Set("Content-Type", contentType)
	if h.settings.gzip {
		post.Header.Set("Content-Encoding", "gzip")
	}
	return post, nil
}

func compress(body []byte) []byte {
	var compressed bytes.Buffer
	writer := gzipWriters.Get().(*gzip.Writer)
	defer gzipWriters.Put(writer)
	writer.Reset(&compressed)
	_, _ = writer.Write(body) // a Buffer does not fail
	_ = writer.Close()
	return compressed.Bytes()
}

// unanswered describes a request that got no whole answer.
func unanswered(err error) *Failure {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		failed.URL, _, _ = strings.Cut(failed.URL, "?")
	}
	lookup, isLookup := errors.AsType[*net.DNSError](err)
	misconfigured := isLookup && lookup.IsNotFound || errors.As(err, new(*tls.CertificateVerificationError))
	return &Failure{cause: err, Transient: true, Misconfigured: misconfigured}
}

func mediaType(response *http.Response) string {
	kind, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	if kind == "application/protobuf" {
		return typeProtobuf
	}
	return kind
}

// decodeAnswer reports whether a body of that media type is OTLP's answer to an export.
func decodeAnswer(kind string, body []byte, answer proto.Message) bool {
	switch {
	case len(body) == 0: // protobuf's encoding of a full success, which some backends send without a type
		return kind == "" || kind == typeProtobuf || kind == typeJSON
	case kind == typeProtobuf:
		return proto.Unmarshal(body, answer) == nil
	case kind == "" || kind == "application/octet-stream": // Go's server sets the latter if a handler sets no type
		return proto.Unmarshal(body, answer) == nil && len(answer.ProtoReflect().GetUnknown()) == 0
	case kind == typeJSON:
		// Unknown keys beside a known one come from a later version of OTLP. If all keys are unknown, this is another API.
		return protojson.Unmarshal(body, answer) == nil ||
			protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(body, answer) == nil && proto.Size(answer) > 0
	}
	return false
}

// refusal describes an answer whose status is not one of success.
func refusal(response *http.Response) *Failure {
	body, _ := io.ReadAll(io.LimitReader(response.Body, longestError))
	text := string(body)
	var details statuspb.Status
	if mediaType(response) == typeProtobuf && proto.Unmarshal(body, &details) == nil {
		text = details.Message
	}
	if location, err := response.Location(); err == nil && response.StatusCode/100 == 3 {
		text = fmt.Sprintf("it redirects to %s, which may be a login page", withoutQuery(location))
	}
	f := &Failure{cause: errors.New(strings.TrimSuffix(response.Status+": "+text, ": "))}
	switch response.StatusCode {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		f.Transient, f.NotBefore = true, retryAfter(response.Header.Get("Retry-After"))
	case http.StatusRequestEntityTooLarge:
		f.tooLarge = true
	case http.StatusBadRequest: // the OpenTelemetry Collector answers so if a request is too large
		f.tooLarge = saysTooLarge().MatchString(text)
	case http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented:
		f.unsupported = true
	}
	return f
}

// retryAfter returns the time that a Retry-After header names, or the zero time.
func retryAfter(header string) time.Time {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return time.Now().Add(time.Duration(seconds) * time.Second)
	}
	date, _ := http.ParseTime(header)
	return date
}
