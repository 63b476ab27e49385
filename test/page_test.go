package test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/analysis"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/eventtest"
	"github.com/gpuspan/gpuspan/internal/testkit"
)

func TestPage(t *testing.T) {
	if *pictures != "" {
		keepPictures(t)
		return
	}
	pages := map[string]string{}
	pageOf := func(recording string) string {
		if pages[recording] == "" {
			pages[recording], _ = writePage(t, matching(t, recording)...)
		}
		return pages[recording]
	}
	for name, start := range drivers {
		t.Run(name, func(t *testing.T) { usePage(t, start(t), pageOf) })
	}
	if *screenshot != "" {
		keepManualsPicture(t)
	}
}

// usePage has a subtest for each thing that a user does with the page. They share one tab, and each recording's page.
func usePage(t *testing.T, tab driver, pageOf func(recording string) string) {
	for _, c := range []struct {
		name, recording string
		test            func(*testing.T, browser)
	}{
		{"it opens on the answer and a typical step", loopRecording("ranged-stalled"), pageOpensOnATypicalStep},
		{"a drag selects, and its tables are those of a narrowed report", loopRecording("starved"), pageSelectsTime},
		{"the view is in the URL", loopRecording("ranged-stalled"), pageKeepsItsViewInTheURL},
		{"a request has its own tables", loopRecording("server"), pageComparesRequests},
		{"a pixel shows how busy it was", loopRecording("server"), pageShowsHowBusyAPixelWas},
		{"search finds all that the details show", loopRecording("server"), pageSearches},
		{"a crash has a banner and a mark", loopRecording("crash"), pageShowsACrash},
		{"suspects and failed calls lead to their places", "testdata/illegal-access.gpuspan", pageLinksFailures},
		{"a maximum leads to that very call, and columns sort", loopRecording("jax"), pageLinksMaxima},
		{"the GPU is first, and counts agree", loopRecording("jax"), pageCountsAsTheReportDoes},
		{"a marked row leaves the rest readable", loopRecording("ranged-stalled"), pageDimsNothing},
		{"a pause is shaded", "testdata/profiler-api.gpuspan", pageShadesPauses},
		{"ranks have names, and lanes collapse and pin", "testdata/nccl.gpuspan", pageNamesRanks},
		{"a collective has its size", "testdata/nccl.gpuspan", pageShowsCollectives},
		{"lines, stacks and the flame graph", "testdata/stacks/loop-decoding-loader.gpuspan", pageShowsCode},
		{"a small window and the keyboard alone", loopRecording("ranged-stalled"), pageFitsSmallWindows},
		{"ranges have their colours", "testdata/cupy.gpuspan", pageColoursRanges},
		{"users' text stays text", "", pageKeepsTextAsText},
		{"a time without detail has an outline", "", pageOutlines},
		{"a diff has both runs side by side", "", pageOfADiff},
		{"counters are drawn under the timeline", "", pageShowsCounters},
		{"real counters say what bounds the kernels", "testdata/counters.gpuspan", pageShowsRealCounters},
		{"memory that grows", "testdata/memory/leak-tensors.gpuspan", pageShowsMemory},
		{"a death for lack of memory", "testdata/memory/death.gpuspan", pageShowsDeathForLackOfMemory},
		{"a hang leads the banner", "testdata/ranks/skips-?.gpuspan", pageLeadsWithAHang},
		{"a slow rank and its collectives", slowRank, pageShowsASlowRank},
		{"an empty run", "", pageOfNothing},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := browser{t, tab}
			b.must(b.tab.resize(1280, 800))
			if c.recording != "" {
				b.open(pageOf(c.recording))
			}
			c.test(t, b)
		})
	}
}

// gpuInView is true if the window shows the first row of the first stream.
const gpuInView = `(() => { const y = timeline.getBoundingClientRect().y + app.canvas.yOf(app.model.rows.find((row) => row.track.kind === "stream"));
	return document.elementFromPoint(innerWidth / 2, y + 8) === timeline })()`

func pageOpensOnATypicalStep(t *testing.T, b browser) {
	b.wantText("answer", "30 steps of 36.")
	b.wantText("strips", "30 steps", "Typical: GPU step")
	b.wantText("details", "step of 36.", "Phase: steady")
	b.wantText("selection", "a typical one", "idle: host")
	b.want(gpuInView, "app.view[1] - app.view[0] < 50e6")

	b.click("findings.querySelector('h3 a')")
	b.wantText("details", fmt.Sprintf("GPU step %d:", *reportOn(t, loopRecording("ranged-stalled")).Findings[0].Step))
	b.click(withText("#tables a", "before "))
	b.wantText("details", "idle: host: idle of", "In GPU step")

	b.search("nvjet")
	b.keys("\r\x1b")
	b.wantText("details", "Click an event")
	at := b.placeOf("app.matches.next(1, app.state)")
	b.must(b.tab.click(at, 1))
	b.wantText("details", "kernel of", "GPU 0 stream 7", "after its launch", "Launched in GPU step")
	b.click("details.querySelector('a:last-of-type')")
	b.wantText("details", "range of", "GPU busy for")
	_, before := b.view()
	at = b.centre("timeline")
	b.must(b.tab.wheel(at, -300))
	testkit.Eventually(t, "the zoom", func() bool { _, zoomed := b.view(); return zoomed < before/2 })
}

func pageSelectsTime(t *testing.T, b browser) {
	from, length := b.view()
	at := b.centre("timeline")
	b.drag(point{at.X - 480, at.Y}, 800, false)
	span := eval[[2]int64](b, "app.state.span")
	b.wantText("details", display.Duration(span[1]-span[0])+" selected")
	r := reportOn(t, "--from", fmt.Sprint(time.Duration(span[0])), "--to", fmt.Sprint(time.Duration(span[1])), loopRecording("starved"))
	got, whole := b.table("Kernels and copies"), reportOn(t, loopRecording("starved")).Steady
	for _, row := range r.Kernels {
		// A narrowed report may split other kernels by their template arguments than the whole one does.
		isSplit := row.Kernel != "" || slices.ContainsFunc(whole.Kernels, func(other analysis.StepRow) bool { return other.Kernel == row.Name })
		if !isSplit && !slices.Equal(got[row.Name], []string{display.Duration(row.Total), display.Count(row.Count), row.Name}) {
			t.Errorf("got %q, and the report has %+v", got[row.Name], row)
		}
	}
	if len(r.Kernels) < 10 || b.table("Time")["GPU busy"][0] != display.Duration(r.Processes[0].Busy) {
		t.Errorf("got %q, and the report has %+v", b.text("selection"), r.Processes[0])
	}
	still, _ := b.view()
	b.drag(b.centre("timeline"), -100, true)
	moved, _ := b.view()
	if still != from || moved < from+length/20 {
		t.Errorf("the view began at %d, at %d after a drag, and at %d after one with Shift", from, still, moved)
	}
}

func pageKeepsItsViewInTheURL(t *testing.T, b browser) {
	state := func() string {
		return fmt.Sprint(b.text("details"), b.text("matches"), eval[string](b, "search.value + timeline.dataset.view"))
	}
	home := b.text("details")
	b.search("nvjet")
	b.keys("\rss")
	testkit.Eventually(t, "the URL", func() bool { return eval[bool](b, "location.hash === formatState(app.state)") })
	want, url := state(), eval[string](b, "location.href")
	b.must(b.tab.navigate("about:blank"))
	b.must(b.tab.navigate(url))
	if state() != want {
		t.Errorf("the URL led to %q, not %q", state(), want)
	}
	b.click("typical")
	b.wantText("details", home)
	eval[bool](b, "(history.back(), true)")
	testkit.Eventually(t, "the view after Back", func() bool { return state() == want })
	b.open(strings.TrimPrefix(strings.Split(url, "#")[0], "file://") + "#item=1e99&view=x_&row=-2&span=5_1&pinned=99")
	b.wantText("details", "Click an event")
}

func pageComparesRequests(t *testing.T, b browser) {
	b.wantText("strips", `20 requests, "request N"`, "Slowest: request 9")
	top := reportOn(t, loopRecording("server")).Kernels[0].Name
	usual := b.table("Kernels and copies")
	b.click(withText("#findings h3 a", "Slow requests"))
	b.wantText("selection", "In request 9, against the typical request", "Host threads held up", "idle: shorter gaps")
	slow, times := b.table("Kernels and copies")[top], b.table("Time")
	if slices.Equal(usual[top], slow[:2]) || !strings.HasSuffix(slow[0], " ms") || times["GPU busy"][0] != "652 ms" || !strings.HasPrefix(times["GPU busy"][2], "18.") {
		t.Errorf("%s has %q in request 9 and %q in the typical one; the times are %q", top, slow, usual[top], times)
	}
	at := b.centre("strip")
	b.must(b.tab.click(point{at.X + eval[float64](b, "13.5 * app.strips.pitch - strip.clientWidth / 2"), at.Y}, 1))
	b.wantText("selection", "In request 13", "idle: host")
	b.click(withText("#findings p a", "request 18"))
	b.wantText("selection", "In request 18", "GPU busy with other work")
}

// gpuPixels is an expression for the pixels of the first stream's row, each as a number in the order alpha, blue, green, red.
const gpuPixels = `[...new Uint32Array(timeline.getContext("2d")
	.getImageData(0, app.canvas.yOf(app.model.rows.find((row) => row.track.kind === "stream")), timeline.width, BAR).data.buffer)]`

func pageShowsHowBusyAPixelWas(t *testing.T, b browser) {
	// Every colour of the GPU's lane has little blue, and the paper is white.
	painted := eval[float64](b, gpuPixels+".reduce((sum, p) => sum + Math.min((255 - (p >> 16 & 255)) / 170, 1), 0) / timeline.width / BAR")
	busy := eval[float64](b, "app.model.values(app.state.item)[0] / (app.view[1] - app.view[0])")
	if busy > 0.1 || math.Abs(painted-busy) > 0.05 {
		t.Errorf("%.1f%% is painted, for %.1f%% busy", 100*painted, 100*busy)
	}
}

func pageSearches(t *testing.T, b browser) {
	full := eval[string](b, "app.model.data.styles.map((s) => s.full ?? '').sort((a, b) => b.length - a.length)[0]")
	for _, text := range []string{full, "pageable", "GPU 0 stream 7", "idle: host"} {
		b.search(text)
		b.keys("\r")
		if !strings.Contains(b.text("details"), text) {
			t.Errorf("%q led to %s", text, b.text("details"))
		}
	}
	for text, want := range map[string]string{"request N": "20 found", " Request 1 ": "1 found", "nothing (": "0 found"} {
		b.search(text)
		if b.text("matches") != want {
			t.Errorf("%q: %s", text, b.text("matches"))
		}
	}
	b.click(withText("#strips a", "request 9"))
	b.search("request N")
	b.keys("\r")
	b.wantText("details", "request 10:")
	_, before := b.view()
	b.keys("w")
	b.want("search.value === 'request N'", fmt.Sprint("app.view[1] - app.view[0] < ", before-1))
}

func pageShowsACrash(_ *testing.T, b browser) {
	b.want(wrongMaxima + ".length === 0") // one is 6,625 ns, which must be rounded as Go does
	b.wantText("failure", "killed by SIGSEGV", `Its last activity was a launch of "memset"`)
	b.want(`new Uint32Array(timeline.getContext("2d").getImageData(app.canvas.x(app.model.data.endings[0].time), timeline.height - 2, 1, 1).data.buffer)[0] === 0xFF2E22CF`)
	b.click(withText("#failure a", "last activity"))
	b.wantText("details", "memset: copy of", " at 39.8")
}

func pageLinksFailures(_ *testing.T, b browser) {
	b.click(withText("#failure a", "(suspect)"))
	b.wantText("details", "stray (suspect)", "In faulty")
	b.click(withText("#tables a", "cuStreamSynchronize: "))
	b.wantText("details", "cuStreamSynchronize failed: failure", "CUDA_ERROR_ILLEGAL_ADDRESS")
}

// wrongMaxima is an expression for the maxima of the tables that do not lead to an item of that length.
const wrongMaxima = `[...document.querySelectorAll("#tables tbody tr")].filter((row) => row.closest("table").rows[0].cells[row.cells.length - 2].textContent === "max")
	.filter((row) => { const cell = row.lastChild.previousSibling; return !cell.textContent.endsWith(duration(app.model.length(parseState(cell.firstChild.hash ?? "", app.model).item))) })
	.map((row) => row.innerText)`

func pageLinksMaxima(t *testing.T, b browser) {
	longest := eval[string](b, "tables.querySelector('td:nth-last-child(2) a').textContent")
	b.click("tables.querySelector('td:nth-last-child(2) a')")
	b.wantText("details", "kernel of "+longest)
	wrong := eval[[]string](b, wrongMaxima)
	if len(wrong) > 0 {
		t.Errorf("these lead elsewhere: %q", wrong)
	}
	b.want(withText("#tables section", "Launches of the top kernels") + ".querySelector('td:last-child a')")
	for _, sign := range []string{"<=", ">="} {
		b.click(withText("#tables th", "max"))
		b.want(`[...tables.querySelector("[aria-sort]").closest("table").tBodies[0].rows].map((row) => numberIn(row.lastChild.previousSibling.textContent))
			.every((n, i, all) => all.length > 5 && (i === 0 || n ` + sign + ` all[i - 1]))`)
	}
}

// wantCountsOfReport checks that the link of each row per step marks as many items as the report counts.
func (b browser) wantCountsOfReport(t *testing.T, path string) {
	t.Helper()
	steady := reportOn(t, path).Steady
	got := eval[[]uint64](b, `[...document.querySelectorAll("#tables h2")].filter((h) => /^(Kernels and|Ranges|Host).*per steady step/.test(h.textContent))
		.flatMap((h) => [...h.parentElement.querySelectorAll("td:last-child")]).map((cell) => {
			const found = new Matches(app.model, parseState(cell.firstChild.hash ?? "", app.model));
			return found.count + (found.set?.estimated ?? 0) })`)
	var want []uint64
	for _, row := range slices.Concat(steady.Kernels, steady.Ranges[:min(len(steady.Ranges), 200)], steady.Stalls) {
		want = append(want, row.Count)
	}
	if !slices.Equal(got, want) {
		t.Errorf("the rows mark %d items, and the report counts %d", got, want)
	}
}

func pageCountsAsTheReportDoes(t *testing.T, b browser) {
	b.want(gpuInView)
	b.wantCountsOfReport(t, loopRecording("jax"))
	b.click(withText("#tables section", "Kernels and copies") + ".querySelector('td:last-child a')")
	b.wantText("matches", " of "+display.Count(reportOn(t, loopRecording("jax")).Steady.Kernels[0].Count)+" in steady steps")
}

func pageDimsNothing(_ *testing.T, b browser) {
	b.click("tables.querySelector('td:last-child a')")
	b.keys("sssss")
	eval[bool](b, "(window.marked = "+gpuPixels+".join(), true)")
	b.want(`new Uint32Array(timeline.getContext("2d").getImageData(0, 0, timeline.width, timeline.height).data.buffer).includes(0xFF9B18C2)`)
	b.search("nothing")
	b.want("marked === " + gpuPixels + ".join()")
}

func pageShadesPauses(_ *testing.T, b browser) {
	b.wantText("legend", "untraced")
	b.want("app.model.data.processes[0].untraced.at(-1)[1] > 800e6") // the last pause lasts until the run ends
	b.want(gpuPixels + ".filter((p) => (p & 255) > 200 && (p & 255) < 230).length > timeline.width * BAR / 2")
	b.keys("m")
	b.wantText("selection", "untraced")
}

func pageNamesRanks(_ *testing.T, b browser) {
	b.wantText("lanes", "rank 0: GPU 0 stream", "rank 1: GPU 0 stream")
	b.search("rank 1")
	b.keys("\r")
	b.wantText("details", "rank 1")
	b.click(withText("#tables a", "rank 1: "))
	b.wantText("selection", "of rank 1", "idle: peer", "ncclDevKernel")
	b.want("!selection.innerText.includes('rank 0')")
	b.click(withText("#lanes .heading button", "rank 0"))
	b.want("!lanes.innerText.includes('rank 0: GPU 0 stream')")
	b.click(withText("#lanes .lane", "rank 1: GPU 0 stream") + ".lastChild")
	b.want("lanes.innerText.startsWith('rank 1: GPU 0 stream')", "app.lanes.all[0].pinned")
}

func pageShowsCollectives(_ *testing.T, b browser) {
	b.search("ncclDevKernel")
	b.keys("\r")
	b.wantText("details", "collective of", "Payload: ", "size")
}

func pageShowsCode(t *testing.T, b browser) {
	r := reportOn(t, "testdata/stacks/loop-decoding-loader.gpuspan")
	line := r.Steady.Lines[0]
	b.click("findings.querySelector('code a')")
	b.wantText("details", "At "+r.Findings[0].Site)
	b.click("details.querySelector('summary')")
	b.wantText("details", "<module>")
	b.click(withText("#flame button", line.Site[strings.LastIndex(line.Site, "/")+1:]))
	b.wantText("frame", line.Site, "~"+display.Duration(line.PerStep.IdleByCause["host"])+" per steady step")
	b.click("frame.querySelector('a')")
	b.wantText("details", line.Site)
}

func pageFitsSmallWindows(t *testing.T, b browser) {
	b.must(b.tab.resize(640, 650))
	b.want("document.documentElement.scrollWidth <= innerWidth", "[...tables.querySelectorAll('td:last-child')].every((cell) => cell.clientWidth > 200)")
	b.wantText("legend", "kernel", "idle: host")
	for i := 0; i < 40 && !eval[bool](b, "document.activeElement === timeline"); i++ {
		b.keys("\t")
	}
	b.want("getComputedStyle(timeline).outlineStyle === 'solid'")
	b.keys(kb.ArrowRight + kb.ArrowDown + kb.ArrowDown + kb.ArrowRight)
	b.wantText("details", "GPU 0 stream 7")
	b.want("details.getBoundingClientRect().bottom <= innerHeight + 1", gpuInView)

	b.keys("\x1b")
	_, before := b.view()
	at := b.centre("timeline")
	b.must(b.tab.click(point{at.X, eval[float64](b, "timeline.getBoundingClientRect().y + 30")}, 2))
	_, after := b.view()
	if after != before {
		t.Errorf("a double-click on nothing changed the view from %d ns to %d", before, after)
	}
}

func pageColoursRanges(_ *testing.T, b browser) {
	b.click("reset")
	b.want(`new Uint32Array(timeline.getContext("2d").getImageData(0, 0, timeline.width, timeline.height).data.buffer).filter((p) => p === 0xFF00B976).length > 3000`)
}

func pageKeepsTextAsText(t *testing.T, b browser) {
	page, _ := writePage(t, madeUpTraining(t, "/job/<u>.py", 0, 30*time.Millisecond, false))
	b.open(page)
	b.search("adam")
	b.keys("\r")
	b.wantText("details", "At /job/<u>.py:4, in step.")
	b.wantText("findings", "<u>.py:2 in step, about 30.0 ms a step, sleeping")
	b.wantText("flame", "<u>.py:2")
	b.want("!document.querySelector('u')")

	page, _ = writePage(t, recordHostileNames(t))
	b.open(page)
	b.search("</script")
	b.keys("\r")
	b.wantText("details", "</script><b>: range of")
	names := eval[[]string](b, `[...document.querySelectorAll("td:last-child")].map((cell) => cell.textContent)`)
	if !slices.Contains(names, "</script><b>") || !slices.Contains(names, `\x1b[31mred\u009b2J\a`) || eval[int](b, `document.querySelectorAll("b").length`) != 1 {
		t.Errorf("the table has %q", names)
	}
}

// madeUpSteps makes a loop of steps with that many kernels each, whose ranges have their numbers as payloads. One step is far slower.
func madeUpSteps(t testing.TB, steps, kernels, slow int) string {
	return madeUpRun(t, func(s *eventtest.Stream) {
		random := rand.New(rand.NewPCG(1, 2))
		for step := range steps {
			s.PushWith(event.Push{Annotation: event.Annotation{Message: "step", Payload: event.Payload{Type: event.PayloadInt, Bits: uint64(step)}}})
			for k := range kernels {
				s.Sleep(time.Duration(3000 + random.IntN(4000)))
				s.Launch(fmt.Sprint("kernel_", k%97), time.Duration(20_000+k%97*300+random.IntN(2000)))
			}
			s.Sync()
			if step == slow {
				s.Sleep(time.Duration(steps*kernels) * 3 * time.Microsecond)
			}
			s.Pop()
			s.Flush()
		}
	})
}

// --timeline-from leaves time without detail, as a page that is full does. Package page tests the latter.
func pageOutlines(t *testing.T, b browser) {
	page, r := writePage(t, "--timeline-from=600ms", madeUpSteps(t, 200, 100, 20))
	r.Says(t, "has only an outline")
	b.open(page)
	b.want("outlined.hidden", "app.view[0] > 590e6")
	b.click("findings.querySelector('h3 a')")
	b.wantText("selection", "In GPU step 20, against", "kernel_96")
	b.search("payload: 20")
	b.keys("\r")
	b.wantText("details", "step: range of", "Payload: 20.")

	middle := eval[int](b, "app.model.data.outlined.toSorted((a, b) => b[1] - b[0] - a[1] + a[0]).map(([from, to]) => Math.round((from + to) / 2))[0]")
	b.open(fmt.Sprintf("%s#view=%d_%d", page, middle, middle+2e6))
	testkit.Eventually(t, "the view", func() bool { from, _ := b.view(); return from == middle })
	b.want("!outlined.hidden", gpuPixels+".filter((p) => p === 0xFF70655C).length > timeline.width * BAR / 2")
	b.keys("m")
	b.wantText("selection", "only an outline", "gpuspan report --from")
}

func pageOfADiff(t *testing.T, b browser) {
	page, paths := filepath.Join(t.TempDir(), "diff.html"), []string{loopRecording("ranged"), loopRecording("ranged-stalled")}
	cli(t, append([]string{"diff", "-o", page}, paths...)...).Succeeded(t)
	b.open(page)
	answer, _, _ := strings.Cut(cli(t, append([]string{"diff"}, paths...)...).Stdout, "\n")
	b.wantText("answer", answer)
	b.wantText("tables", "Steady steps")
	for i, step := range []string{"step of 20.", "step of 36."} {
		testkit.Eventually(t, "a typical step", func() bool {
			return strings.Contains(eval[string](b, fmt.Sprintf("frames[%d].document.getElementById('details').innerText", i)), step)
		})
	}
	b.want("frames[0].frameElement.offsetTop === frames[1].frameElement.offsetTop",
		"(frames[1].findings.querySelector('h3 a').click(), frames[1].selection.innerText.includes('against the typical'))")
}

func pageOfNothing(t *testing.T, b browser) {
	page, _ := writePage(t, record(t, nil, "true"))
	b.open(page)
	b.wantText("details", "nothing to show")
}

// BenchmarkPage opens the page of GPUSPAN_RECORDING, or else of a made-up loop of 10 million kernels, and zooms in and out.
func BenchmarkPage(t *testing.B) {
	path := os.Getenv("GPUSPAN_RECORDING")
	if path == "" {
		path = madeUpSteps(t, 10_000, 1000, 9000)
	}
	start := time.Now()
	page, _ := writePage(t, path)
	writing := time.Since(start)
	for name, start := range drivers {
		t.Run(name, func(t *testing.B) {
			measurePage(t, browser{t, start(t)}, page)
			t.ReportMetric(writing.Seconds(), "s-to-write")
		})
	}
}

func measurePage(t *testing.B, b browser, page string) {
	b.must(b.tab.resize(1280, 800))
	for t.Loop() {
		b.open(page)
		b.want("timeline.dataset.view")
	}
	for i := range eval[int](b, "findings.querySelectorAll('h3 a').length") {
		b.click(fmt.Sprintf("findings.querySelectorAll('h3 a')[%d]", i))
		b.want("!selection.querySelector('.warning')", "!app.model.isOutlined(app.model.extent(app.state.item))")
	}
	b.click("reset")
	frames := eval[[]float64](b, `(async () => {
		const frames = [];
		const { top, left } = timeline.getBoundingClientRect();
		for (const deltaY of [...Array(60).fill(-80), ...Array(60).fill(80)]) {
			const start = performance.now();
			timeline.dispatchEvent(new WheelEvent("wheel", { deltaY, clientX: left + timeline.clientWidth / 20, clientY: top }));
			await new Promise((done) => requestAnimationFrame(done));
			frames.push(performance.now() - start);
		}
		return frames.sort((a, b) => a - b);
	})()`)
	info, err := os.Stat(page)
	if err != nil {
		t.Fatal(err)
	}
	t.ReportMetric(float64(info.Size())/1e6, "MB")
	t.ReportMetric(frames[len(frames)/2], "ms/frame")
	t.ReportMetric(frames[len(frames)*95/100], "p95-ms/frame")
}
