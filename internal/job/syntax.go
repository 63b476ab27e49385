package job

// A syntax describes the options that may stand before a launcher's program. Each list is
// separated by spaces, and has its names with hyphens in place of underscores.
type syntax struct {
	subcommand string // a word that must come before the program, such as "run"
	assigns    bool   // words like NAME=value may come before the program
	operands   int    // how many other words come before the program, such as a container's image
	switches   string // options that take no value
	valued     string // options that take the next word as their value
	module     string // options that say that the program is a Python module
	code       string // options that supply the program themselves, so that every other word is an argument
}

var mpi = syntax{
	switches: "--allow-run-as-root --oversubscribe --tag-output --report-bindings --use-hwthread-cpus -l",
	valued:   "-x -H -host --host -hosts -hostfile --hostfile -f -machinefile --machinefile -map-by --map-by -bind-to --bind-to --rank-by -wdir --wdir --prefix",
	code:     "--app -configfile",
}

var syntaxes = map[string]syntax{
	"env":     {assigns: true, switches: "-i --ignore-environment", valued: "-u --unset -C --chdir"},
	"mpirun":  mpi,
	"mpiexec": mpi,
	"srun": {
		switches: "-l --label -u --unbuffered --pty --exclusive --exact --overlap -K",
		valued: "-p --partition -A --account -J --job-name -t --time -w --nodelist -x --exclude -o --output -e --error -q --qos " +
			"-C --constraint -D --chdir -m --distribution -G --gpus --gres --mem --mpi --cpu-bind --gpu-bind --export --container-image --container-mounts",
	},
	"torchrun": {
		switches: "--standalone --no-python --run-path --use-env",
		valued: "--nnodes --nproc-per-node --node-rank --master-addr --master-port --local-addr --rdzv-backend --rdzv-endpoint --rdzv-id " +
			"--rdzv-conf --monitor-interval --start-method --role --log-dir -r --redirects -t --tee --local-ranks-filter --logs-specs --numa-binding",
		module: "-m --module",
	},
	"accelerate": {
		subcommand: "launch",
		switches:   "--multi-gpu --cpu --use-deepspeed --use-fsdp --no-python --debug -q --quiet --same-network",
		valued:     "--config-file --mixed-precision --gpu-ids --main-process-ip --rdzv-backend --dynamo-backend --deepspeed-config-file",
		module:     "-m --module",
	},
	"deepspeed": {
		switches: "--no-python --no-local-rank --no-ssh --no-ssh-check --force-multi --bind-cores-to-rank",
		valued:   "-H --hostfile -i --include -e --exclude --master-addr --launcher",
		module:   "--module",
	},
	"uv": {
		subcommand: "run",
		switches:   "--frozen --locked --no-sync --no-cache --no-project --isolated --active --offline --no-dev --all-extras -q --quiet -v --verbose -s --script",
		valued:     "--with --with-requirements --with-editable --extra --group --package --project --directory -p --python --env-file --index",
		module:     "-m --module",
	},
	"julia": {
		switches: "--project -i -q --quiet -O -O0 -O1 -O2 -O3",
		valued:   "-t --threads -p --procs -L --load -J --sysimage",
		code:     "-e --eval -E --print -m --module",
	},
}

var (
	conda     = syntax{subcommand: "run", switches: "--no-capture-output --live-stream", valued: "-n --name -p --prefix --cwd"}
	apptainer = syntax{
		subcommand: "exec", operands: 1,
		switches: "--nv --nvccli -e --cleanenv -c --contain -C --containall --no-home --writable-tmpfs",
		valued:   "-B --bind --env --env-file -H --home --overlay --pwd",
	}
)

// wrappers are commands that only run another command. The search looks past one if a launcher starts it.
// If a wrapper is itself the traced command, its own name is used.
var wrappers = map[string]syntax{
	"conda": conda, "mamba": conda, "micromamba": conda, "apptainer": apptainer, "singularity": apptainer,
	"nice":    {valued: "-n --adjustment"},
	"nohup":   {},
	"numactl": {switches: "-l --localalloc", valued: "-N --cpunodebind -m --membind -C --physcpubind -i --interleave -p --preferred"},
	"taskset": {operands: 1, switches: "-c --cpu-list"},
	"timeout": {operands: 1, switches: "--foreground --preserve-status", valued: "-k --kill-after -s --signal"},
}
