package job

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestProgramIsNamedForWhatItRuns(t *testing.T) {
	for want, commands := range map[string][]string{
		"solver":                      {"./build/solver data.py"},
		"bash":                        {"bash"},
		"vllm.entrypoints.api_server": {"python -m vllm.entrypoints.api_server"},
		"pkg":                         {"python -um pkg a.py", "python -mpkg", "torchrun -m --nnodes 2 pkg", "uv run -m pkg", "srun -m block python -m pkg"},
		"job.sh":                      {"bash job.sh -c x", "bash -euo pipefail job.sh", "sh -- job.sh", "srun -l job.sh"},
		"sim.jl":                      {"julia --project -t auto sim.jl"},
		"train.py": {
			"/usr/bin/python3.12 -u src/train.py other.py", "python -X dev -Wignore train.py -m x", "python -m torch.distributed.run train.py",
			"torchrun --nproc-per-node 8 train.py", "torchrun --standalone --nproc_per_node gpu --log-dir logs.py train.py",
			"torchrun --max-restarts 3 --rdzv-id=x --no-python python train.py", "env -u X CONFIG=a.py python train.py",
			"mpirun -np 4 --mca btl self -x A=b.py python train.py", "srun -N2 --gres=gpu:8 -p big --unheard-of torchrun train.py",
			"uv run --with rich train.py", "uv run -- python train.py", "accelerate launch --config_file a.yaml --num_processes 2 train.py",
			"deepspeed --num_gpus 2 train.py",
		},
	} {
		for _, command := range commands {
			got := programName(strings.Fields(command))
			if got != want {
				t.Errorf("%s is named %s, want %s", command, got, want)
			}
		}
	}
}

func TestNoArgumentNamesTheProgram(t *testing.T) {
	wrappers := []string{
		"", "env A=secret.py", "env -u secret.py", "sudo -u secret.py", "timeout 5", "nice -n 1", "mpirun -np 2", "mpirun --new secret.py",
		"srun -J secret.py", "srun --exclusive", "uv run", "uv run --with secret.py", "conda run -n secret.py", "torchrun --no-python",
		"srun -n8", "srun timeout 5", "srun timeout --new 5", "srun singularity exec secret.py", "srun apptainer exec --new secret.py secret.py",
		"env conda run -n secret.py", "mpirun numactl -N 0", "env taskset -c 0", "env nice -n 1",
	}
	commands := []string{
		"./app secret.py", "./app -m secret", "./app python secret.py", "./app -- secret.py",
		"sh -c secret.py", "bash -ec secret.py", "bash -lc secret.py", "zsh -xc secret.py", "bash -o pipefail -c secret.py", "bash -co errexit secret.py",
		"bash +c secret.py", "bash -s secret.py", "bash -s -- secret.py", "bash --rcfile secret.sh", "bash job secret.py", "bash -m secret",
		"python -c secret.py", "python -uc secret.py", "python -cpass secret.py", "python - secret.py", "python manage secret.py", "python manage -m secret",
		"python -W secret.py", "python -m secret/path", "julia -e secret.jl", "julia --eval=1 secret.jl", "julia -e1 -- secret.jl",
		"torchrun --log-dir secret.py app", "torchrun --new secret.py app", "torchrun --new app secret.py", "torchrun app -m secret",
		"python -m torch.distributed.run --role secret.py app", "env -iS./app python secret.py", "env --split=./app secret.py",
		"uv pip install secret.py", "uv -- secret.py", "accelerate config secret.py", "srun a=b secret.py",
	}
	for _, wrapper := range wrappers {
		for _, command := range commands {
			argv := strings.Fields(wrapper + " " + command)
			got := programName(argv)
			if got != argv[0] && got != "app" {
				t.Errorf("%s is named %s", argv, got)
			}
		}
	}
}

func FuzzNothingAfterTheProgramIsRead(f *testing.F) {
	for _, seed := range []string{"python -u", "bash -o", "torchrun --nnodes", "mpirun --mca", "uv run -m", "env -"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		argv := strings.Split(line, " ")
		programName(argv)
		// At most two words are an option's values, so one of these is the program.
		argv = append(argv, "./app", "./app", "./app", "secret.py")
		got := programName(argv)
		if got == "secret.py" && !strings.Contains(line, "secret") {
			t.Errorf("%q is named %s, and not %s", argv, got, filepath.Base(argv[0]))
		}
	})
}

func TestScriptIsFoundBehindALaunchersWrappers(t *testing.T) {
	for _, line := range []string{
		"srun singularity exec --nv image.sif python", "srun conda run -n e python", "mpirun -np 4 numactl -N 0 python",
		"env A=1 timeout 10 nice python", "srun -n8", "uv run --no-cache", "srun taskset -c 0-3 python -u",
	} {
		got := programName(strings.Fields(line + " train_(v2).py --token secret.py"))
		if got != "train_(v2).py" {
			t.Errorf("%s is named %s", line, got)
		}
	}
}
