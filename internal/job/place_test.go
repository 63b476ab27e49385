package job

import (
	"os"
	"strconv"
	"strings"
	"testing"
)

func TestPlaces(t *testing.T) {
	for variables, want := range map[string]Place{
		"": {LocalRank: -1},
		"RANK=3 LOCAL_RANK=1 WORLD_SIZE=4 TORCHELASTIC_RUN_ID=run":                {"run", true, 3, 1, 4, false},
		"RANK=3 TORCHELASTIC_RUN_ID=none MASTER_ADDR=head MASTER_PORT=29500":      {"", true, 3, -1, 0, false},
		"RANK=9 TORCHELASTIC_RUN_ID=run SLURM_JOB_ID=7 SLURM_PROCID=1":            {"7", true, 9, -1, 0, false},
		"SLURM_JOB_ID=7 SLURM_PROCID=5 SLURM_LOCALID=1 SLURM_NTASKS=8":            {"7", true, 5, 1, 8, false},
		"OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=4 PMIX_NAMESPACE=prterun@1":  {"prterun@1", true, 2, -1, 4, false},
		"RANK=captain PMI_RANK=1 PMI_SIZE=2 MPI_LOCALRANKID=0 PBS_JOBID=12.sched": {"12.sched", true, 1, 0, 2, false},
	} {
		got := PlaceOf(strings.Fields(variables))
		if got != want {
			t.Errorf("%s gives %+v, want %+v", variables, got, want)
		}
	}
}

func TestTheCoreSendsEveryVariableThatIsRead(t *testing.T) {
	source, err := os.ReadFile("../capture/core/variables.c")
	if err != nil {
		t.Fatal(err)
	}
	names := append([]string{"LOCAL_WORLD_SIZE", "LSB_JOBINDEX"}, jobVariables...)
	for _, l := range launchers {
		names = append(names, l.rank, l.localRank, l.size)
	}
	for _, name := range names {
		if name != "" && !strings.Contains(string(source), strconv.Quote(name)) {
			t.Errorf("it lacks %s", name)
		}
	}
}

func TestJobsNeverShareAnID(t *testing.T) {
	const master = "MASTER_ADDR=head MASTER_PORT=29500 "
	run, other := &Start{Seed: [2]uint64{0xab}}, &Start{Seed: [2]uint64{0xcd}}
	wrappedRank := &Start{Seed: [2]uint64{0xef}, Variables: []string{"RANK=1"}}
	for _, c := range []struct {
		start           *Start
		variables, want string
	}{
		{run, master + "RANK=1 WORLD_SIZE=2", ""},
		{run, master + "RANK=1 WORLD_SIZE=4 LOCAL_WORLD_SIZE=2 TORCHELASTIC_RUN_ID=None", ""},
		{run, master + "RANK=1 WORLD_SIZE=4 TORCHELASTIC_RUN_ID=123456789", ""},
		{run, master + "RANK=0 WORLD_SIZE=2 LOCAL_WORLD_SIZE=2 TORCHELASTIC_RUN_ID=none", "00000000000000ab"},
		{run, master + "RANK=1 WORLD_SIZE=2 LOCAL_WORLD_SIZE=2 TORCHELASTIC_RUN_ID=none", "00000000000000ab"},
		{other, master + "RANK=1 WORLD_SIZE=2 LOCAL_WORLD_SIZE=2 TORCHELASTIC_RUN_ID=none", "00000000000000cd"},
		{wrappedRank, master + "RANK=1 WORLD_SIZE=2 LOCAL_WORLD_SIZE=2", ""},
		{run, "RANK=1 WORLD_SIZE=2 LOCAL_WORLD_SIZE=2 TORCHELASTIC_RUN_ID=mine", "mine"},
		{run, "SLURM_JOB_ID=123456789", "123456789"},
		{run, "LSB_JOBID=77 LSB_JOBINDEX=0", "77"},
		{run, "LSB_JOBID=77 LSB_JOBINDEX=10", "77[10]"},
	} {
		got := c.start.ID(PlaceOf(strings.Fields(c.variables)))
		if got != c.want {
			t.Errorf("%s gives %q, want %q", c.variables, got, c.want)
		}
	}
}
