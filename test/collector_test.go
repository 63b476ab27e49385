package test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"golang.org/x/sys/unix"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

var everySpan = []string{"--max-spans-per-second=0", "--max-trace-spans=0"}

func silent(ctx context.Context) (*collectorpb.ExportTracePartialSuccess, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

// spoolOf returns the command that a run says will send its spool, and the folder.
func spoolOf(t *testing.T, r testkit.Result) (command, folder string) {
	t.Helper()
	match := regexp.MustCompile(`To send them: gpuspan (export .*?'?(/\S*\.spool)'?)\n`).FindStringSubmatch(r.Stderr)
	r.Lacks(t, "do not add up")
	if match == nil {
		t.Fatalf("no spool is named:\n%s", r.Stderr)
	}
	return match[1], match[2]
}

func TestUndeliveredSpansAreKeptWithTheCommandThatSendsThem(t *testing.T) {
	var attempts atomic.Int32
	refusing := func(context.Context) (*collectorpb.ExportTracePartialSuccess, error) { //nolint:unparam // an Answer
		attempts.Add(1)
		return nil, status.Error(codes.Unauthenticated, "no")
	}
	for _, c := range []struct {
		name   string
		http   bool
		answer testkit.Answer
		cause  string
	}{
		{"silent", false, silent, "had not answered"}, {"silent HTTP", true, silent, "had not answered"},
		{"refusing", false, refusing, "Unauthenticated"}, {"refusing HTTP", true, refusing, "400 Bad Request"},
	} {
		t.Run(c.name, func(t *testing.T) {
			collector, flags := testkit.NewCollector(t), []string{"--protocol=grpc"}
			flags = append(flags, "--endpoint", collector.GRPC)
			if c.http {
				flags = []string{"--protocol=http", "--endpoint", collector.HTTP}
			}
			attempts.Store(0)
			collector.SetAnswer(c.answer)
			r := cli(t, append(append([]string{"run", "--exit-timeout=1"}, flags...), script(t), "push=step", "mark=m", "pop", "say=out", "exit=3")...)
			command, folder := spoolOf(t, r)
			r.Says(t, "NOT SENT: 2 spans", "Nothing was lost", "sending to ", c.cause)
			files, _ := filepath.Glob(folder + "/*")
			for _, path := range append(files, folder) {
				if info, err := os.Stat(path); err != nil || info.Mode()&0o077 != 0 {
					t.Errorf("%s is not private: %v", path, err)
				}
			}
			if r.Stdout != "out\n" || r.State.ExitCode() != 3 || int(attempts.Load()) > len(files) {
				t.Errorf("it printed %q, ended with %v, and made %d attempts at %d batches", r.Stdout, r.State, attempts.Load(), len(files))
			}

			collector.SetAnswer(refusing)
			send := func() testkit.Result { return testkit.Run(t, testkit.Command(t, "sh", "-c", gpuspan+" "+command)) }
			again := send()
			if again.State.ExitCode() != 1 || !strings.Contains(again.Stderr, "NOT SENT: 2 spans") {
				t.Errorf("%v: %s", again.State, again.Stderr)
			}
			collector.SetAnswer(nil)
			send().Succeeded(t).Says(t, "sent 2 spans")
			collector.Spans().WantForest(t, "step[m]")
			if _, err := os.Stat(folder); err == nil {
				t.Error("the spool is still there")
			}
		})
	}
}

func TestCollectorThatComesLateOrRestartsGetsEverything(t *testing.T) {
	for _, protocol := range []string{"grpc", "http"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			collector := testkit.NewCollector(t)
			door := testkit.NewDoor(t, map[string]string{"grpc": collector.GRPC, "http": collector.HTTP}[protocol])
			job := live{testkit.Start(t, gpuspan, []string{"OTEL_EXPORTER_OTLP_TIMEOUT=2000", "OTEL_METRICS_EXPORTER=none"},
				append(everySpan, "--exit-timeout=30", "--protocol", protocol, "--endpoint", door.URL, script(t))...), collector, t}
			for round := 1; round <= 2; round++ {
				job.order("ranges=150000")
				testkit.Eventually(t, "the spool", func() bool { return !strings.Contains(job.Ctl("status"), "; 0 wait on disk") })
				door.Open()
				testkit.Eventually(t, "the spans", func() bool { return strings.Contains(job.Ctl("status"), fmt.Sprintf("Sent %d,000 spans", 150*round)) })
				door.Close()
			}
			door.Open()
			r := job.finish().Succeeded(t)
			r.Says(t, "Nothing was lost", "Sent 300,001 spans")
			distinct := map[string]bool{} // a batch whose answer was lost comes twice
			for _, s := range r.Spans {
				distinct[s.ID] = true
			}
			r.Lacks(t, "NOT SENT")
			if len(distinct) != 300_001 {
				t.Errorf("the collector got %d spans", len(distinct))
			}
		})
	}
}

func TestFullSpoolAndFullDiskAreCountedAndHarmless(t *testing.T) {
	for name, cause := range map[string]string{"spool": "the spool is full", "disk": "file too large"} {
		t.Setenv("XDG_STATE_HOME", t.TempDir())
		recording := filepath.Join(t.TempDir(), "run")
		job := startScript(t, "", append(everySpan, "--exit-timeout=1", "--spool-size=64KiB", "-o", recording)...)
		job.collector.SetAnswer(silent)
		if name == "disk" {
			if err := unix.Prlimit(job.Child("gpuspan-agent"), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 10, Max: 10}, nil); err != nil {
				t.Fatal(err)
			}
		}
		job.order("ranges=10 sleep=300 ranges=100000 say=fine", "fine")
		r := job.finish().Succeeded(t)
		r.Says(t, cause, "100,010 ranges", "neither delivered")
		if name == "disk" {
			r.Says(t, "NOT WHOLE")
			continue
		}
		_, folder := spoolOf(t, r)
		out := testkit.Run(t, testkit.Command(t, "du", "-sk", folder)).Stdout
		var size int
		if _, err := fmt.Sscan(out, &size); err != nil || size > 64+4 {
			t.Errorf("du says %s", out)
		}
	}
}

func TestInterruptedExitStillKeepsTheSpans(t *testing.T) {
	job := startScript(t, "", "--exit-timeout=1h")
	job.collector.SetAnswer(silent)
	command := job.Child("script")
	fmt.Fprintln(job.Input, "ranges=3 exit=0")
	awaitState(t, command, "X")
	time.Sleep(500 * time.Millisecond) // an earlier signal would be taken for the one that ended the command
	kill(t, job.Process.Pid, syscall.SIGINT)
	job.finish().Succeeded(t).Says(t, "NOT SENT: 4 spans")
}

func TestDamagedSpoolGivesWhatIsWhole(t *testing.T) {
	_, folder := spoolOf(t, cli(t, append(append([]string{"run"}, everySpan...), "--exit-timeout=1", "--endpoint", testkit.FreeAddresses(t, 1)[0], script(t), "ranges=20000")...))
	files, _ := filepath.Glob(folder + "/*")
	if err := os.Truncate(files[0], 100); err != nil {
		t.Fatal(err)
	}
	collector := testkit.NewCollector(t)
	r := cli(t, "export", "--endpoint", collector.GRPC, folder+"/")
	r.Says(t, "cut short or damaged", "LOST")
	if r.State.ExitCode() != 1 || len(collector.Spans()) < 10000 {
		t.Errorf("%v, and %d spans", r.State, len(collector.Spans()))
	}
	cli(t, "export", "--format=pprof", folder).Says(t, "is a spool")
}

func TestHeaderSecretsAreNeverPrinted(t *testing.T) {
	const secret = "s3cr3t-t0ken"
	quoting := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, _ := httputil.DumpRequest(r, false)
		http.Error(w, string(request), http.StatusForbidden)
	}))
	defer quoting.Close()
	address, _ := url.Parse(quoting.URL)
	for _, c := range []struct{ headers, endpoint, says string }{
		{"Authorization=Bearer%20" + secret, quoting.URL, "403"},
		{"a=b,Authorization: " + secret, quoting.URL, "entry 2 of OTEL_EXPORTER_OTLP_HEADERS is malformed"},
		{"key=" + secret + "%", quoting.URL, "entry 1"},
		{"key=" + secret + "%0A", quoting.URL, "entry 1"},
		{"", "http://user:" + secret + "/@" + address.Host, "user name"},
		{"", quoting.URL + "?token=" + secret, "403"},
	} {
		recording := filepath.Join(t.TempDir(), "run")
		cmd := testkit.Command(t, gpuspan, "run", "--protocol=http", "--endpoint", c.endpoint, "-o", recording, script(t), "ranges=1")
		cmd.Env = append(cmd.Env, "OTEL_EXPORTER_OTLP_HEADERS="+c.headers)
		r := testkit.Run(t, cmd)
		r.Says(t, c.says)
		r.Lacks(t, secret)
	}
}

func TestNoOTelVariableStopsTheJob(t *testing.T) {
	for _, c := range []struct {
		variables, says string // %s is a collector's address
		sends           bool
	}{
		{"TIMEOUT=10s COMPRESSION=zstd PROTOCOL=http/proto", `ignoring OTEL_EXPORTER_OTLP_TIMEOUT="10s"`, true},
		{"CERTIFICATE=/no/such.pem", "ignoring a certificate", true},
		{"METRICS_ENDPOINT=ftp://%s", "no metrics will be sent", true},
		{"CERTIFICATE=/no/such.pem ENDPOINT=https://%s", "must name a PEM file", false},
		{"ENDPOINT=ftp://%s", "OTEL_EXPORTER_OTLP_ENDPOINT is not usable", false},
		{"HEADERS=tenant", "entry 1 of", false},
	} {
		collector, home := testkit.NewCollector(t), t.TempDir()
		env := []string{"XDG_STATE_HOME=" + home, "OTEL_EXPORTER_OTLP_ENDPOINT=" + collector.GRPC}
		for variable := range strings.FieldsSeq(strings.ReplaceAll(c.variables, "%s", strings.TrimPrefix(collector.GRPC, "http://"))) {
			env = append(env, "OTEL_EXPORTER_OTLP_"+variable)
		}
		r := cliWith(t, env, "run", "-q", script(t), "ranges=1", "say=ran").Succeeded(t)
		r.Says(t, c.says)
		recordings, _ := filepath.Glob(home + "/gpuspan/*.gpuspan")
		if r.Stdout != "ran\n" || (len(collector.Spans()) == 2) != c.sends || (len(recordings) == 1) == c.sends {
			t.Errorf("%s: it printed %q, sent %d spans and kept %v", c.variables, r.Stdout, len(collector.Spans()), recordings)
		}
		if strings.Count(r.Stderr, "\n") != strings.Count(r.Stderr, "gpuspan: ") || strings.Count(r.Stderr, c.says) != 1 {
			t.Errorf("%s: it said\n%s", c.variables, r.Stderr)
		}
	}
}

func TestOffSwitchesStopTheSpans(t *testing.T) {
	for variable, metrics := range map[string]bool{"OTEL_SDK_DISABLED=true": false, "OTEL_TRACES_EXPORTER=none": true} {
		c := testkit.NewCollector(t)
		r := cliWith(t, []string{variable, "OTEL_EXPORTER_OTLP_ENDPOINT=" + c.GRPC, "XDG_STATE_HOME=" + t.TempDir()}, "run", script(t), "ranges=1").Succeeded(t)
		r.Says(t, "No traces were sent", strings.Replace(variable, "=", " is ", 1), "Kept a recording")
		if len(c.Spans()) > 0 || (len(c.Metrics()) > 0) != metrics {
			t.Errorf("%s: %d spans and %d series were sent", variable, len(c.Spans()), len(c.Metrics()))
		}
	}
}

func TestALoginPageTakesNoSpansAndALaterRunDeletesNone(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	login := testkit.ServeHTTP(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Please sign in</html>") })
	run := func(flags ...string) testkit.Result {
		return cli(t, append(append([]string{"run", "--protocol=http", "--endpoint", login}, flags...), script(t), "ranges=1")...).Succeeded(t)
	}
	first := run()
	first.Says(t, "login page", "Sent 0 spans", "NOT SENT: 2 spans")
	_, folder := spoolOf(t, first)
	cli(t, "export", "--protocol=http", "--endpoint", login, folder).Says(t, "NOT SENT: 2 spans")

	// An old spool that fills the limit costs the new run its spans.
	large, longAgo := filepath.Join(folder, "00000009-1-1.otlp.zst"), time.Now().AddDate(-1, 0, 0)
	if err := errors.Join(os.WriteFile(large, nil, 0o600), os.Truncate(large, 2<<30), os.Chtimes(large, longAgo, longAgo)); err != nil {
		t.Fatal(err)
	}
	run().Says(t, "the spool is full", "all your spools share", "LOST: 1 event")
	cli(t, "doctor", "--endpoint=none").Prints(t, `warn  storage .*never sent.*\n +fix: .*gpuspan export`)
	if err := os.Remove(large); err != nil {
		t.Fatal(err)
	}
	cli(t, "export", "--endpoint", testkit.NewCollector(t).GRPC, folder).Succeeded(t).Says(t, "sent 2 spans")
}
