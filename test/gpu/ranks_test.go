//go:build gpu

package gpu

import (
	"cmp"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

// This file runs jobs of programs/ranks.py, with real NCCL and an agent for each rank. Starting takes far longer than
// training does, so all jobs start together, and then take turns on the GPU.

// A rankCase is a job, and what to do when its turn has come.
type rankCase struct {
	name  string                  // of its recordings
	fault string                  // the program's argument; by default the name
	ranks int                     // by default 3
	flags func(rank int) []string // of gpuspan run; may be nil
	// turn is for TestRanks. It must call train, and then finish or kill.
	turn func(t *testing.T, j *rankJob)
}

// maxRankStart is how long a job's ranks may take to get ready.
const maxRankStart = 90 * time.Second

// A rankJob is a running job. Its lists go by rank.
type rankJob struct {
	agents     []*testkit.Job
	pids       []int // of the programs
	recordings []string
	collector  *testkit.Collector
}

func startRanks(t *testing.T, c rankCase) *rankJob {
	t.Helper()
	// The port is free once its listener is closed. Rank 0 takes it only after its imports.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	j, size, folder := &rankJob{collector: testkit.NewCollector(t)}, cmp.Or(c.ranks, 3), cmp.Or(*keep, t.TempDir())
	state := t.TempDir()
	for rank := range size {
		path := filepath.Join(folder, fmt.Sprintf("%s-%d.gpuspan", c.name, rank))
		args := []string{"--endpoint", j.collector.GRPC, "--output", path}
		if c.flags != nil {
			args = append(args, c.flags(rank)...)
		}
		env := []string{
			fmt.Sprint("RANK=", rank), "LOCAL_RANK=0", fmt.Sprint("WORLD_SIZE=", size), "OMP_NUM_THREADS=1", "XDG_STATE_HOME=" + state,
			"MASTER_ADDR=127.0.0.1", fmt.Sprint("MASTER_PORT=", listener.Addr().(*net.TCPAddr).Port),
		}
		args = append(args, "--", "python3", filepath.Join(work, "programs/ranks.py"), cmp.Or(c.fault, c.name))
		j.agents, j.recordings = append(j.agents, testkit.Start(t, filepath.Join(binaries, "gpuspan"), env, args...)), append(j.recordings, path)
	}
	t.Cleanup(j.killPrograms)
	return j
}

// awaitReady returns when every rank has printed its pid, or one has ended or taken too long.
func (j *rankJob) awaitReady(deadline time.Time) bool {
	lines := make(chan string, len(j.agents))
	go func() {
		for _, agent := range j.agents {
			lines <- agent.Line()
		}
	}()
	for range j.agents {
		select {
		case line := <-lines:
			pid, err := strconv.Atoi(line)
			if err != nil {
				return false
			}
			j.pids = append(j.pids, pid)
		case <-time.After(max(time.Until(deadline), time.Second)):
			return false
		}
	}
	return true
}

// train lets the ranks begin their steps.
func (j *rankJob) train() {
	for _, agent := range j.agents {
		fmt.Fprintln(agent.Input)
	}
}

// finish waits for every rank, and logs what its agent said.
func (j *rankJob) finish(t *testing.T) (results []testkit.Result) {
	t.Helper()
	for rank, agent := range j.agents {
		results = append(results, agent.Finish())
		t.Logf("rank %d: %v\n%s", rank, results[rank].State, results[rank].Stderr)
	}
	return results
}

// kill is like finish, for a job that does not end by itself.
func (j *rankJob) kill(t *testing.T) []testkit.Result {
	t.Helper()
	j.killPrograms()
	return j.finish(t)
}

func (j *rankJob) killPrograms() {
	for rank, agent := range j.agents {
		switch {
		case agent.ProcessState != nil:
		case rank < len(j.pids):
			_ = syscall.Kill(j.pids[rank], syscall.SIGKILL)
		default:
			_ = syscall.Kill(-agent.Process.Pid, syscall.SIGKILL)
		}
	}
}

// finishingJobs returns the jobs that run to their end.
func finishingJobs() (cases []rankCase) {
	for _, want := range testkit.RankJobs {
		cases = append(cases, rankCase{name: want.Name, ranks: want.Ranks, turn: func(t *testing.T, j *rankJob) { j.verify(t, want) }})
	}
	// Rank 2's agent sees none of the collectives of the set-up, so only the capture library can number the later ones.
	late := testkit.RankJobs[0]
	return append(cases, rankCase{
		name: "late", fault: late.Name,
		flags: func(rank int) []string { return []string{fmt.Sprint("--paused=", rank == 2)} },
		turn: func(t *testing.T, j *rankJob) {
			j.agents[2].Ctl("resume")
			j.verify(t, late)
		},
	})
}

// verify runs a job to its end, and checks its live traces and its report.
func (j *rankJob) verify(t *testing.T, want testkit.RankJob) {
	j.train()
	defer time.AfterFunc(30*time.Second, j.killPrograms).Stop()
	for _, r := range j.finish(t) {
		r.Succeeded(t).Says(t, "Nothing was lost")
	}
	gpuspan := filepath.Join(binaries, "gpuspan")
	t.Log("\n" + testkit.Run(t, testkit.Command(t, gpuspan, append([]string{"report", "--top=4"}, j.recordings...)...)).Stdout)
	want.CheckReport(t, gpuspan, 1, j.recordings...)
	spans := j.collector.Spans()
	want.CheckTraces(t, spans)
	calls := spans.Named("ncclAllReduce").Where(func(s *testkit.Span) bool { return !s.Folded })
	if len(calls) == 0 || slices.ContainsFunc(calls, func(s *testkit.Span) bool { return s.Int("nvtx.payload") == 0 }) {
		t.Errorf("the capture library has not numbered all of %d calls", len(calls))
	}
}

func TestRanks(t *testing.T) {
	needGPU(t)
	began, cases := time.Now(), finishingJobs()
	var jobs []*rankJob
	for _, c := range cases {
		jobs = append(jobs, startRanks(t, c))
	}
	var ready []bool
	for _, j := range jobs {
		ready = append(ready, j.awaitReady(began.Add(maxRankStart)))
	}
	t.Logf("starting took %.1f s", time.Since(began).Seconds())
	for i, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			if !ready[i] {
				jobs[i].kill(t)
				t.Fatal("the job did not get ready")
			}
			defer jobs[i].killPrograms()
			c.turn(t, jobs[i])
		})
	}
}
