package job

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// JobID is the key of the resource attribute that all ranks of a job share.
const JobID = "gpuspan.job.id"

// A Place is a process's position in a distributed job, as its launcher's variables give it.
type Place struct {
	Job             string
	Ranked          bool // Rank is known
	Rank            int
	LocalRank, Size int  // -1 and 0 if unknown
	OneHost         bool // torchrun has started all ranks on this host
}

// launchers lists the variables of each launcher. A launcher that runs inside another comes first, because
// it assigns the ranks anew. internal/capture/core/variables.c lists the same variables.
var launchers = []struct{ rank, localRank, size string }{
	{"RANK", "LOCAL_RANK", "WORLD_SIZE"},
	{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_SIZE"},
	{"PMI_RANK", "MPI_LOCALRANKID", "PMI_SIZE"},
	{"SLURM_PROCID", "SLURM_LOCALID", "SLURM_NTASKS"},
	{rank: "PMIX_RANK"},
}

// jobVariables may hold a job's id. The schedulers' come first, since those are the ids that people know.
var jobVariables = []string{"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "TORCHELASTIC_RUN_ID", "PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid"}

// placeholders are run ids that name no job. "none" is torchrun's default, and "123456789" DeepSpeed's.
var placeholders = []string{"none", "null", "default", "123456789"}

// PlaceOf reads a process's variables, each NAME=value.
func PlaceOf(variables []string) Place {
	values := map[string]string{}
	for _, v := range variables {
		name, value, _ := strings.Cut(v, "=")
		values[name] = strings.TrimSpace(value)
	}
	return place(func(name string) string { return values[name] })
}

// OwnPlace returns the place of the calling process, and the variables that give it.
func OwnPlace() (_ Place, variables []string) {
	p := place(func(name string) string {
		value := strings.ToValidUTF8(strings.TrimSpace(os.Getenv(name)), "\uFFFD")
		if value != "" {
			variables = append(variables, name+"="+value)
		}
		return value
	})
	return p, variables
}

func place(getenv func(string) string) Place {
	number := func(name string) int {
		if n, err := strconv.Atoi(getenv(name)); err == nil && n >= 0 {
			return n
		}
		return -1
	}
	p := Place{LocalRank: -1}
	for _, l := range launchers {
		rank := number(l.rank)
		if rank >= 0 {
			p.Ranked, p.Rank, p.LocalRank, p.Size = true, rank, number(l.localRank), max(number(l.size), 0)
			break
		}
	}
	p.Job = jobID(getenv)
	p.OneHost = number("RANK") >= 0 && p.Size > 0 && number("LOCAL_WORLD_SIZE") == p.Size
	return p
}

// jobID returns the launcher's id for the job, or "". It does not fall back on the master's address, because
// earlier and concurrent jobs may have the same one.
func jobID(getenv func(string) string) string {
	for _, name := range jobVariables {
		id := getenv(name)
		if id == "" || name == "TORCHELASTIC_RUN_ID" && slices.Contains(placeholders, strings.ToLower(id)) {
			continue
		}
		// The elements of an LSF array share an id. LSF itself writes them in this form.
		if name == "LSB_JOBID" && strings.Trim(getenv("LSB_JOBINDEX"), "0") != "" {
			id += "[" + getenv("LSB_JOBINDEX") + "]"
		}
		return id
	}
	return ""
}

// ID returns the id of a process's job: the one that the user set, or else the launcher's. If there is
// neither, and all ranks run under this one agent, the id derives from the run's seed. Otherwise it is empty.
func (s *Start) ID(p Place) string {
	id := cmp.Or(s.attribute(JobID), p.Job)
	// If the command is itself a rank, then each rank has an agent of its own.
	if id == "" && p.OneHost && !PlaceOf(s.Variables).Ranked {
		return fmt.Sprintf("%016x", s.Seed[0])
	}
	return id
}
