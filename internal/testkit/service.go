package testkit

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// RequestTrace is the trace id of the request for that many tokens.
func RequestTrace(tokens int) string { return fmt.Sprintf("%032x", tokens) }

// RequestCaller is the ref of that request's caller.
func RequestCaller(tokens int) string { return RequestTrace(tokens) + "/00000000000000ca" }

// Serve starts one of the example servers, sends it requests for 1 to n tokens, 32 at a time and
// each in a trace of its own, and stops it.
func Serve(t *testing.T, cmd *exec.Cmd, n int) Result {
	t.Helper()
	var stdout, stderr strings.Builder
	pipe, _ := cmd.StdoutPipe()
	cmd.Stderr = &stderr
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	output := bufio.NewReader(pipe)
	greeting, _ := output.ReadString('\n')
	url, ok := strings.CutPrefix(strings.TrimSuffix(greeting, "8\n"), "Try ")
	if !ok {
		t.Fatalf("the server said %q and ended with %v\n%s", greeting, cmd.Wait(), &stderr)
	}
	var reader, clients sync.WaitGroup
	reader.Go(func() { _, _ = io.Copy(&stdout, output) })
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 32}}
	for first := 1; first <= 32; first++ {
		clients.Go(func() {
			for tokens := first; tokens <= n; tokens += 32 {
				answer, err := ask(client, url, tokens)
				if answer != "1.5\n" {
					t.Errorf("request %d gave %q, %v", tokens, answer, err)
				}
			}
		})
	}
	clients.Wait()
	client.CloseIdleConnections()
	_ = cmd.Process.Signal(syscall.SIGTERM)
	reader.Wait()
	_ = cmd.Wait()
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), State: cmd.ProcessState}.Succeeded(t)
}

func ask(client *http.Client, url string, tokens int) (string, error) {
	request, err := http.NewRequest(http.MethodGet, fmt.Sprint(url, tokens), nil)
	if err != nil {
		return "", err
	}
	request.Header.Set("traceparent", "00-"+strings.Replace(RequestCaller(tokens), "/", "-", 1)+"-01")
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

// CheckGoService runs examples/service for 1,000 requests, wrapped and in-process. It checks that
// each request's trace is the tree below its HTTP span, and passes that span to check.
func CheckGoService(t *testing.T, gpuspan, service, tree string, check func(t *testing.T, tokens int, request *Span)) {
	const n = 1000
	for mode, wrapper := range map[string][]string{"wrapped": {gpuspan, "run", "--"}, "in-process": nil} {
		t.Run(mode, func(t *testing.T) {
			c := NewCollector(t)
			argv := slices.Concat(wrapper, []string{service, "-listen=127.0.0.1:0"})
			cmd := Command(t, argv[0], argv[1:]...)
			cmd.Env = append(cmd.Env, "OTEL_EXPORTER_OTLP_ENDPOINT="+c.GRPC)
			r := Serve(t, cmd, n)
			t.Log("\n" + r.Stderr)
			r.Says(t, "2,001 ranges", "Nothing was lost")
			spans, requests := c.Spans().WithoutStalls(), map[string]*Span{}
			for _, s := range spans.Named("GET /infer") {
				requests[s.Trace] = s
			}
			var callers []string
			for tokens := 1; tokens <= n; tokens++ {
				s := requests[RequestTrace(tokens)]
				if s == nil {
					t.Fatalf("request %d is missing", tokens)
				}
				if s.Tree() != "GET /infer("+tree+")" {
					t.Fatalf("request %d is %s", tokens, s.Tree())
				}
				s.Children[0].Want(t, map[string]any{"nvtx.payload": tokens})
				check(t, tokens, s)
				callers = append(callers, RequestCaller(tokens))
			}
			spans.Check(t, callers...)
		})
	}
}
