//go:build gpu

package gpu

import (
	"flag"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

var archive = flag.String("archive", "", "also test this `file` from make dist")

func TestDoctorFindsNothingWrong(t *testing.T) {
	_, model := needGPU(t)
	cmd := testkit.Command(t, filepath.Join(binaries, "gpuspan"), "doctor", "--endpoint", testkit.NewCollector(t).GRPC)
	r := testkit.Run(t, cmd).Succeeded(t)
	t.Log("\n" + r.Stdout)
	r.Prints(t, `ok    devices .*`+model, `ok    CUPTI .*libcupti.*by way of`, `ok    kernel`, `ok    collector`)

	cmd = testkit.Command(t, filepath.Join(binaries, "gpuspan"), "doctor", "--endpoint=none")
	cmd.Env = append(cmd.Env, "CUDA_VISIBLE_DEVICES=99")
	testkit.Run(t, cmd).Prints(t, `FAIL  devices .*CUDA_ERROR_NO_DEVICE.*\n +fix: .*CUDA_VISIBLE_DEVICES is "99"`)
}

func TestArchiveTracesPyTorchAsAnOrdinaryUser(t *testing.T) {
	needGPU(t)
	if *archive == "" {
		t.Skip("no -archive")
	}
	home, err := os.MkdirTemp("", "gpuspan-user-") //nolint:usetesting // t's is closed to others
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(home)
	user := &syscall.Credential{Uid: uint32(os.Getuid()), Gid: uint32(os.Getgid()), NoSetGroups: true}
	if user.Uid == 0 {
		user = &syscall.Credential{Uid: 65534, Gid: 65534}
	}
	testkit.Run(t, testkit.Command(t, "sh", "-ec", `tar -xzf "$0" -C "$1"; cp "$2" "$1"`, *archive, home, filepath.Join(work, "pytorch/train.py"))).Succeeded(t)
	if err := os.Chown(home, int(user.Uid), int(user.Gid)); err != nil {
		t.Fatal(err)
	}
	c := testkit.NewCollector(t)
	cmd := testkit.Command(t, "sh", "-ec", `test "$(id -u)" != 0; ./gpuspan doctor; ./gpuspan run --max-trace-duration=1m -- python3 train.py`)
	cmd.Env = append(cmd.Env, "HOME="+home, "XDG_CACHE_HOME=", "XDG_STATE_HOME=", "CC=none", "GPUSPAN_ENDPOINT="+c.GRPC)
	cmd.Dir, cmd.SysProcAttr = home, &syscall.SysProcAttr{Credential: user}
	r := testkit.Run(t, cmd).Succeeded(t)
	t.Log("\n" + r.Stdout + r.Stderr)
	r.Says(t, "Nothing was lost")
	testkit.CheckTraining(t, c.Spans().WithoutStalls())
}
