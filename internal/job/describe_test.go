package job

import (
	"strings"
	"testing"
)

func TestProgramIsNamedForWhatItRuns(t *testing.T) {
	for command, want := range map[string]string{
		"./build/solver data.py":                       "solver",
		"/usr/bin/python3.12 -u src/train.py other.py": "train.py",
		"python -m vllm.entrypoints.api_server":        "vllm.entrypoints.api_server",
		"python -m torch.distributed.run train.py":     "train.py",
		"torchrun --nproc-per-node 8 train.py":         "train.py",
		"env CONFIG=a.py python train.py":              "train.py",
		"python -c a.py":                               "python",
		"bash":                                         "bash",
	} {
		if got := programName(strings.Fields(command)); got != want {
			t.Errorf("%s is named %s, want %s", command, got, want)
		}
	}
}
