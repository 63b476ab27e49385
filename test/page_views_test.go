package test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

const slowRank = "testdata/ranks/slow-host-?.gpuspan"

func matching(t *testing.T, pattern string) []string {
	t.Helper()
	paths, _ := filepath.Glob(pattern)
	if len(paths) == 0 {
		t.Fatalf("no file matches %s", pattern)
	}
	return paths
}

func pageShowsRealCounters(_ *testing.T, b browser) {
	b.wantText("findings", "partly by compute and partly by memory")
	b.wantText("charts", "Means in view", "tensor cores 5", "DRAM throughput 4")
	b.want(withText("#tables section", "What bounds the top kernels") + `.innerText.match(/compute.*nvjet.*\n+memory.*mul/)`)
	eval[bool](b, `{ const s = charts.querySelector("select"); s.value = "Allocated memory"; return s.dispatchEvent(new Event("change")) }`)
	b.wantText("charts", "GPU 0, counters.py", " MiB")
}

func pageShowsMemory(_ *testing.T, b browser) {
	b.wantText("findings", "Memory grows", "memory.py:22 in train, 4 MiB a step")
	b.wantText("memory", "Peak memory: 754.3 MiB on GPU 0, 601 MiB in tensors")
	b.wantText("charts", "━ SMs active 3%")
	// The shape begins with the first allocation, and not with the start of Python.
	b.want("memory.querySelector('path').isPointInFill(new DOMPoint(1, 99.9))", "memory.querySelector('.tensors').getBBox().height.toFixed() === '80'")
	b.click("memory.querySelector('figcaption a')")
	b.want("app.view[0] < 14.65e9 && app.view[1] > 14.55e9 && app.view[1] - app.view[0] < 1e9")
	b.click("findings.querySelector('h3 a')")
	b.wantText("details", "GPU step 33")
}

func pageShowsDeathForLackOfMemory(_ *testing.T, b browser) {
	b.wantText("failure", "OUT OF MEMORY", "asked for 6 GiB", "136 GiB  memory.py:30 in fill")
	b.wantText("flame", "memory.py:30") // there is no GPU time, so it opens on the allocations
	b.click(withText("#tables a", "CUDA_ERROR_OUT_OF_MEMORY"))
	b.wantText("details", "CUDA_ERROR_OUT_OF_MEMORY", "memory.py:37")
}

func pageLeadsWithAHang(t *testing.T, b browser) {
	if !strings.HasPrefix(b.text("failure"), "A hang: rank 1 never entered all-reduce 127") {
		t.Errorf("the banner says: %s", b.text("failure"))
	}
	b.click(withText("#failure a", "A hang"))
	b.wantText("details", "rank 1 has made no progress", "ranks.py:36")
	b.want("app.model.length(app.state.item) > 4e9")
	for _, rank := range []string{"rank 0", "rank 2"} {
		b.click(withText("#failure a", rank+": ncclDevKernel"))
		b.wantText("details", "(suspect)", "on "+rank)
	}
}

func pageShowsASlowRank(t *testing.T, b browser) {
	b.want(withText("#tables section", "Ranks, per steady step") + ".querySelector('td:last-child').textContent.startsWith('rank 1')")
	b.wantText("tables", "Collectives in steady steps", "all-reduce")
	b.click(withText("#findings h3 a", "A slow rank"))
	b.wantText("selection", fmt.Sprintf("step %d of rank 1", *reportOn(t, matching(t, slowRank)...).Findings[0].Step), "idle: host")
	b.wantText("details", "3 collectives took", "The process's own work took 3")
	b.click(withText("#tables a", "rank 2 on "))
	b.wantText("selection", "of rank 2")
	b.click(withText("#tables section", "Collectives in steady steps") + ".querySelector('td:last-child a')")
	b.wantText("matches", "1 of 138 in steady steps") // one in each of three ranks' 46 steps
	b.search("Collective: all-reduce")
	b.keys("\r")
	b.wantText("details", "ncclDevKernel_AllReduce", "Collective: all-reduce", "which has 3 ranks; ")
}
