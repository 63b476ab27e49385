package test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

// The script's order "replays" prints a letter for each replay: n if its nodes were timed, w if it was timed whole,
// - if it was not timed, and ! if its nodes were timed in a way that leaves CUPTI leaking.

// shorten writes each run of one letter as that letter and a count.
func shorten(replays string) string {
	return regexp.MustCompile(`n+|w+|-+|!+`).ReplaceAllStringFunc(replays, func(run string) string { return fmt.Sprint(run[:1], len(run)) })
}

// withRecentCUPTI makes the stand-in a release under which graphs can be traced whole.
func withRecentCUPTI(t *testing.T) { t.Setenv("CUPTI_VERSION", "130001") }

func TestWhichReplaysHaveTheirNodesTimed(t *testing.T) {
	withRecentCUPTI(t)
	for _, c := range []struct{ name, flag, orders, want string }{
		{"all", "--", "build replays=700 update=5 replays=9", "^n700 n9$"},
		{"none, if asked", "--whole-graphs", "build replays=700 update=5 replays=9", "^w700 w9$"},
		{"all, under the program's own profiler", "--whole-graphs", "build replays=9 profiler replays=9 collect=0 flushed replays=9", "^w9 !9 w9$"},
		{"none, though the graph was built under that profiler", "--whole-graphs", "profiler build collect=0 replays=200", "^w200$"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := runScript(t, "", "cuda "+c.orders, c.flag).Succeeded(t)
			r.Says(t, "Nothing was lost")
			got := strings.Join(strings.Fields(shorten(r.Stdout)), " ")
			if !regexp.MustCompile(c.want).MatchString(got) {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestGraphsAreNotTracedWholeUnderAnOlderCUPTI(t *testing.T) {
	for _, version := range []string{"27", "130000"} {
		t.Setenv("CUPTI_VERSION", version)
		runScript(t, "", "cuda build replays=300", "--whole-graphs").Prints(t, "^n{300}\n$")
	}
}

func TestGraphThatIsBuiltDuringAPauseIsWholeAfterIt(t *testing.T) {
	withRecentCUPTI(t)
	job := startScript(t, "", "--whole-graphs")
	job.order("cuda")
	job.Ctl("pause")
	job.order("flushed flushed build replays=3", "www") // which is the cheapest, though nothing is kept
	job.Ctl("resume")
	job.order("replays=9", "wwwwwwwww")
	job.finish().Succeeded(t).Says(t, "9 GPU operations", "Nothing was lost")
}

func TestGraphThatIsBuiltAfterALateAttachIsNotCalledEarlier(t *testing.T) {
	job := startScript(t, "", "--paused")
	job.order("cuda")
	job.Ctl("resume")
	job.order("build replays=2 build replays=2", "nn", "nn")
	job.finish().Succeeded(t).Lacks(t, "built before tracing began")
}

func TestProcessThatStartsPausedAttachesOnlyWhenResumed(t *testing.T) {
	withRecentCUPTI(t)
	job := startScript(t, "", "--paused")
	job.order("cuda build push=before launch=0 pop replays=3 sleep=250 attached", "---", "0")
	job.Ctl("resume")
	// A whole graph's record would crash a graph from before.
	job.order("attached push=after launch=0 pop replays=300 build replays=300", "1", strings.Repeat("n", 300), strings.Repeat("n", 300))
	r := job.finish().Succeeded(t)
	r.Says(t, "Nothing was lost", "built before tracing began")
	r.Spans.Named("after").WantForest(t, "after(k)")
}

func TestWholeGraphsSaysThatItHasNoEffectAfterALateAttach(t *testing.T) {
	withRecentCUPTI(t)
	job := startScript(t, "", "--paused", "--whole-graphs")
	job.order("cuda build")
	job.Ctl("resume")
	job.order("replays=3", "nnn")
	job.finish().Succeeded(t).Says(t, "node by node while any may exist")
}

func TestOwnProfilerWorksInAProcessThatHasNotAttachedYet(t *testing.T) {
	job := startScript(t, "", "--paused")
	job.order("cuda profiler launches=2")
	job.Ctl("resume")
	job.order("push=after launches=3 pop results", "10 calls, 5 records, 5 timely")
	job.finish().Succeeded(t).Spans.WantForest(t, "after(k k k)")
}

func TestProfilerThatSubscribedBeforeCUDAStartedKeepsCUPTI(t *testing.T) {
	job := startScript(t, "", "--paused")
	job.order("profiler cuda launches=2 collect=0 collect=1")
	job.Ctl("resume")
	fmt.Fprintln(job.Input, "launches=3 results")
	r := job.finish().Succeeded(t)
	r.Prints(t, "^[^\n]* 5 records")
	r.Says(t, "another profiler")
}

func TestThreadsThatBuildAndReplayGraphsLoseNothing(t *testing.T) {
	withRecentCUPTI(t)
	for _, flag := range []string{"--stacks=waits", "--whole-graphs"} {
		job := startScript(t, "", flag)
		job.order("cuda replayers=8 sleep=200")
		for range 5 {
			job.Ctl("pause")
			job.order("sleep=30")
			job.Ctl("resume")
			job.order("sleep=30")
		}
		job.order("join")
		job.finish().Succeeded(t).Says(t, "Nothing was lost")
	}
}
