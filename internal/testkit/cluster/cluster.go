// Package cluster makes the recordings of a large job from those of a few real ranks.
package cluster

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/recording" //nolint:depguard // this is test code that is shared
	"github.com/gpuspan/gpuspan/internal/testkit"
)

// A Job is a simulated job. Each of its ranks replays a real rank of a small job, under another rank, host, GPU and
// communicators, and with a clock that is up to two seconds off. Its times say nothing of a real job of that size.
type Job struct {
	testkit.RankJob     // the real job's name, and the simulated one's number of ranks
	Culprit         int // odd; it replays the real job's rank 1
}

const ranksPerHost = 8

// source returns the real rank that a rank replays. Of two groups, the ranks form pairs, and the odd and the even ones
// each form a group. So the culprit's partner and the odd ranks wait for the culprit, and the even ones for its partner.
func (c Job) source(rank int) int {
	switch {
	case rank == c.Culprit:
		return 1
	case c.Name != "two-groups":
		return 2 * (rank % 2)
	case rank == c.Culprit-1:
		return 0
	}
	return 2 + rank%2
}

// Write writes the ranks' recordings, given the folder of the real ones, and returns their paths.
func (c Job) Write(t testing.TB, originals string) (paths []string) {
	t.Helper()
	folder := t.TempDir()
	for rank := range c.Ranks {
		paths = append(paths, filepath.Join(folder, fmt.Sprintf("rank-%d.gpuspan", rank)))
		d := disguise{Job: c, rank: rank, communicators: map[string]simulatedGroup{}}
		Rewrite(t, filepath.Join(originals, fmt.Sprintf("%s-%d.gpuspan", c.Name, c.source(rank))), paths[rank], func(e event.Event, write func(event.Event)) {
			d.apply(e)
			write(e)
		})
	}
	return paths
}

// Rewrite makes a new recording of what change writes when it is given each event of another.
func Rewrite(t testing.TB, from, to string, change func(e event.Event, write func(event.Event))) {
	t.Helper()
	readers, err := recording.Open([]string{from})
	if err != nil {
		t.Fatal(err)
	}
	defer readers[0].Close()
	w, err := recording.Create(to, 0, recording.Limit{Bytes: -1}, func(warning string) { t.Error(warning) })
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	e, err := readers[0].Next()
	for ; err == nil; e, err = readers[0].Next() {
		change(e, w.Write)
	}
	if !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
}

// random returns a number that depends only on the seed.
func random(seed uint64) uint64 { return rand.NewPCG(seed, 1).Uint64() }

// A disguise changes the events of a real rank into those of a simulated one.
type disguise struct {
	Job
	rank          int
	communicators map[string]simulatedGroup // by the real id
}

type simulatedGroup struct {
	id         uint64
	size, rank int
}

func (d *disguise) apply(ev event.Event) {
	host := d.rank / ranksPerHost
	variables := []string{fmt.Sprint("RANK=", d.rank), fmt.Sprint("WORLD_SIZE=", d.Ranks)}
	gpu := fmt.Sprintf("GPU-%08x", d.rank)
	// Only some events matter here.
	switch e := ev.(type) {
	case *job.Start:
		e.Seed, e.Variables = [2]uint64{random(uint64(d.rank)), 1}, variables
		e.Resource = slices.DeleteFunc(slices.Clone(e.Resource), func(a job.Attribute) bool { return a.Key == "host.name" })
		e.Resource = append(e.Resource, job.Attribute{Key: "host.name", Value: fmt.Sprint("node", host)})
	case *event.Clock:
		e.Unix += int64(random(uint64(host))%uint64(4*time.Second)) - int64(2*time.Second)
	case *event.ProcessStart:
		e.Variables = variables
	case *event.Device:
		e.UUID = gpu
	case *event.Reading:
		e.UUID = gpu
	case *event.Push:
		e.Fields = d.payload(e.Fields)
	case *event.Pop:
		e.Fields = d.payload(e.Fields)
	}
}

var communicatorFields = regexp.MustCompile(`^{"NCCL communicator ID":(\d+)(,"No. of ranks":\d+,"Rank":\d+)?`)

func (d *disguise) payload(fields string) string {
	m := communicatorFields.FindStringSubmatch(fields)
	if m == nil {
		return fields
	}
	g, known := d.communicators[m[1]]
	if !known {
		// The real job first makes the communicator of all ranks, then uses that of its data, and then that of its pair.
		groups := []simulatedGroup{{1, d.Ranks, d.rank}, {uint64(2 + d.rank%2), d.Ranks / 2, d.rank / 2}, {uint64(4 + d.rank/2), 2, d.rank % 2}}
		g = groups[len(d.communicators)]
		d.communicators[m[1]] = g
	}
	head := `{"NCCL communicator ID":` + strconv.FormatUint(random(g.id), 10)
	if m[2] != "" {
		head += fmt.Sprintf(`,"No. of ranks":%d,"Rank":%d`, g.size, g.rank)
	}
	return head + strings.TrimPrefix(fields, m[0])
}
