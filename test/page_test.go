package test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

var screenshot = flag.String("screenshot", "", "keep the picture of the page that the README has in this `file`")

// A browser fails its test if a page has an error, or asks for anything but itself.
type browser struct {
	testing.TB
	ctx context.Context
}

func newBrowser(t testing.TB) browser {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), 2*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(testkit.Program(t, "chromium")),
		chromedp.NoSandbox, chromedp.DisableGPU, chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.WindowSize(1400, 1000))...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	var faults sync.Map
	t.Cleanup(func() {
		cancel()
		for fault := range faults.Range {
			t.Error(fault)
		}
	})
	err := chromedp.Listen(ctx, func(event any) {
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			faults.Store(e.ExceptionDetails.Text+" "+e.ExceptionDetails.Exception.Description, nil)
		case *log.EventEntryAdded:
			if e.Entry.Level == "error" {
				faults.Store(e.Entry.Text, nil)
			}
		case *network.EventRequestWillBeSent:
			if e.Type != network.ResourceTypeDocument {
				faults.Store("it asked for "+e.Request.URL, nil)
			}
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	return browser{t, ctx}
}

func (b browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	if err := chromedp.Do(b.ctx, actions...); err != nil {
		b.Fatal(err)
	}
}

// eval waits until the page has been drawn, and returns the value of a JavaScript expression.
func eval[T any](b browser, expression string) T {
	b.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[T]("new Promise((done) => requestAnimationFrame(() => setTimeout(done))).then(() => "+expression+")", chromedp.EvalAwaitPromise))
	if err != nil {
		b.Fatal(err)
	}
	return result
}

func (b browser) open(page string) {
	b.Helper()
	b.do(chromedp.Navigate("file://"+page), chromedp.WaitReady(chromedp.CSS("#timeline[data-view]")))
}

func (b browser) text(id string) string {
	return eval[string](b, fmt.Sprintf("document.getElementById(%q).innerText", id))
}

// view returns the nanoseconds that the timeline shows.
func (b browser) view() (from, length int) {
	_, _ = fmt.Sscan(eval[string](b, "timeline.dataset.view"), &from, &length)
	return from, length - from
}

func (b browser) wantText(id string, texts ...string) {
	b.Helper()
	for _, want := range texts {
		got := b.text(id)
		if !strings.Contains(got, want) {
			b.Fatalf("#%s lacks %q: %s", id, want, got)
		}
	}
}

func writePage(t testing.TB, args ...string) (page string, r testkit.Result) {
	t.Helper()
	page = filepath.Join(t.TempDir(), "page.html")
	return page, testkit.Run(t, testkit.Command(t, gpuspan, append([]string{"report", "--html", page}, args...)...)).Succeeded(t)
}

func TestPage(t *testing.T) {
	tab := newBrowser(t)

	t.Run("an event and a finding show their sites as text", func(t *testing.T) {
		b := browser{t, tab.ctx}
		page, _ := writePage(t, madeUpTraining(t, "/job/<b>.py", 0, 30*time.Millisecond, false))
		b.open(page)
		b.do(chromedp.SendKeys(chromedp.CSS("#search"), "adam\r"))
		b.wantText("details", "At /job/<b>.py:4, in step.")
		b.wantText("findings", "<b>.py:2 in step, about 30.0 ms a step, sleeping")
	})

	t.Run("a click leads from a kernel to its range", func(t *testing.T) {
		b := browser{t, tab.ctx}
		page, _ := writePage(t, "testdata/pytorch-train.gpuspan")
		b.open(page)
		_, whole := b.view()
		b.do(chromedp.SendKeys(chromedp.CSS("#search"), "SOFTMAXback\r\r\r\r\r"))
		b.wantText("matches", "5 of 10")
		b.do(chromedp.Click(chromedp.CSS("#details")), chromedp.KeyEvent("\x1b"))
		b.wantText("details", "Click a kernel")

		// The kernel ends near the right edge.
		box := eval[struct{ Right, Top, Bottom float64 }](b, "timeline.getBoundingClientRect().toJSON()")
		x, y := box.Right-135, box.Top
		for ; y < box.Bottom && !strings.Contains(b.text("details"), "cunn_SoftMaxBackwardSmem"); y += 9 {
			b.do(chromedp.MouseClickXY(x, y))
		}
		b.wantText("details", "cunn_SoftMaxBackwardSmem: kernel of", "GPU 0 stream 7", "after its launch", "Launched in stepbackward")
		_, kernel := b.view()
		b.do(chromedp.Click(chromedp.CSS("#details button:last-of-type")))
		b.wantText("details", "backward: range of", "GPU busy for")

		from, backward := b.view()
		if _, err := chromedp.Call(b.ctx, input.DispatchMouseEvent, input.DispatchMouseEventParams{Type: "mouseWheel", X: x, Y: y, DeltaX: 1, DeltaY: -300}); err != nil {
			t.Fatal(err)
		}
		testkit.Eventually(t, "the zoom", func() bool { zoomedFrom, zoomed := b.view(); return zoomed < backward/2 && zoomedFrom > from })
		b.do(chromedp.Click(chromedp.CSS("#reset")))
		_, again := b.view()
		if kernel > backward || backward > whole/100 || again != whole {
			t.Errorf("the views were of %d, %d, %d and %d ns", whole, kernel, backward, again)
		}

		b.do(chromedp.Click(chromedp.CSS(`tr[data-name="step"]`)))
		b.wantText("matches", "1 of 10")
		if *screenshot != "" {
			b.keepPicture(t)
		}
	})

	t.Run("the answer leads, and an idle gap is in its step", func(t *testing.T) {
		b := browser{t, tab.ctx}
		page, _ := writePage(t, loopRecording("ranged-stalled"))
		b.open(page)
		b.wantText("answer", "30 steps of 36.")
		b.do(chromedp.SendKeys(chromedp.CSS("#search"), "idle: host\r"), chromedp.Click(chromedp.CSS("#previous")), chromedp.Click(chromedp.CSS("#previous")))
		b.wantText("details", "idle: host", "GPU steps and idle gaps", "In GPU step")
	})

	t.Run("ranges have their colours", func(t *testing.T) {
		b := browser{t, tab.ctx}
		page, _ := writePage(t, "testdata/cupy.gpuspan")
		b.open(page)
		n := eval[int](b, `new Uint32Array(timeline.getContext("2d").getImageData(0, 0, timeline.width, timeline.height).data.buffer).filter((p) => p === 0xFF00B976).length`)
		if n < 5000 {
			t.Errorf("%d pixels are #76B900", n)
		}
	})

	t.Run("users' text stays text", func(t *testing.T) {
		b := browser{t, tab.ctx}
		page, _ := writePage(t, recordHostileNames(t))
		b.open(page)
		b.do(chromedp.SendKeys(chromedp.CSS("#search"), "</script\r"))
		b.wantText("details", "</script><b>: range of")
		names := eval[[]string](b, `[...document.querySelectorAll("td:last-child")].map((cell) => cell.textContent)`)
		if !slices.Contains(names, "</script><b>") || !slices.Contains(names, `\x1b[31mred\u009b2J\a`) || eval[int](b, `document.querySelectorAll("b").length`) != 1 {
			t.Errorf("the table has %q", names)
		}
	})

	t.Run("beyond its limit it says what it left out", func(t *testing.T) {
		b, path := browser{t, tab.ctx}, record(t, nil, "--buffer-mib=256", "--exclude-name=main", program(t, "steps.c"), "1100", "999")
		page, r := writePage(t, "--exclude-name=main", path)
		r.Says(t, "leaves out 100,000 events")
		b.open(page)
		text := eval[string](b, "document.body.innerText")
		if !strings.Contains(text, "leaves out 100,000 events") || !strings.Contains(text, "1,098,900") {
			t.Errorf("the page says %s", text)
		}
		_, r = writePage(t, "--exclude-name=main", "--timeline-from=1h", path)
		r.Says(t, "leaves out 1,100,000 events from before 1h")
	})

	t.Run("findings and an empty run", func(t *testing.T) {
		b := browser{t, tab.ctx}
		page, _ := writePage(t, "testdata/planted/pytorch-pageable-copies.gpuspan")
		b.open(page)
		b.wantText("findings", "Pageable copies", "at stake", "GB/s")
		page, _ = writePage(t, record(t, nil, "true"))
		b.open(page)
		b.wantText("details", "nothing to show")
	})
}

// keepPicture shows a kernel in one step of a run that has a finding.
func (b browser) keepPicture(t *testing.T) {
	page, _ := writePage(t, "testdata/planted/pytorch-pageable-copies.gpuspan")
	b.open(page)
	b.do(chromedp.SendKeys(chromedp.CSS("#search"), "GPU step"+strings.Repeat("\r", 20)), chromedp.Click(chromedp.CSS("#details")), chromedp.KeyEvent("ss"))
	eval[int](b, `(search.value = "", search.oninput(), 0)`)
	box := eval[struct{ Right, Top, Bottom float64 }](b, "timeline.getBoundingClientRect().toJSON()")
	for x := box.Right * 0.68; x > 0 && !strings.Contains(b.text("details"), "Launched in"); x -= 20 {
		for y := box.Top; y < box.Bottom && !strings.Contains(b.text("details"), "Launched in"); y += 12 {
			b.do(chromedp.MouseClickXY(x, y))
		}
	}
	picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
	if err := errors.Join(err, os.WriteFile(*screenshot, picture, 0o600)); err != nil {
		t.Fatal(err)
	}
}

// BenchmarkPage opens the page of GPUSPAN_RECORDING, or else of 500,000 ranges, and zooms in and out.
func BenchmarkPage(t *testing.B) {
	path := os.Getenv("GPUSPAN_RECORDING")
	if path == "" {
		path = record(t, nil, "--buffer-mib=256", program(t, "steps.c"), "5000", "99")
	}
	page, _ := writePage(t, path)
	b := newBrowser(t)
	for t.Loop() {
		b.open(page)
	}
	frames := eval[[]float64](b, `(async () => {
		const frames = [];
		for (const key of "w".repeat(35) + "s".repeat(35)) {
			const start = performance.now();
			document.onkeydown({ key });
			await new Promise((done) => requestAnimationFrame(done));
			frames.push(performance.now() - start);
		}
		return frames.sort((a, b) => a - b);
	})()`)
	t.ReportMetric(frames[len(frames)/2], "ms/frame")
	t.ReportMetric(frames[len(frames)-1], "worst-ms/frame")
}
