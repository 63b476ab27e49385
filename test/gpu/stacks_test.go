//go:build gpu

package gpu

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

// lineWith returns the number of the line of a file that ends with the given text.
func lineWith(t *testing.T, path, text string) int {
	t.Helper()
	source, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	i := slices.IndexFunc(strings.Split(string(source), "\n"), func(line string) bool { return strings.HasSuffix(line, text) })
	if i < 0 {
		t.Fatalf("no line of %s ends with %q", path, text)
	}
	return i + 1
}

func TestGraphNodesAndAHangHaveTheirLines(t *testing.T) {
	needGPU(t)
	t.Parallel()
	c, script := testkit.NewCollector(t), filepath.Join(work, "programs/stuck.py")
	job := start(t, "--endpoint", c.GRPC, "--max-trace-spans=0", recordAs("stuck"), "python3", script)
	job.Expect("ready")
	time.Sleep(time.Second)
	status := job.Ctl("status")
	t.Log("\n" + status)
	if !strings.Contains(status, "stuck.py:"+strconv.Itoa(lineWith(t, script, "# stuck"))) || !strings.Contains(status, "sleeping") {
		t.Error("the status does not name the line that is stuck")
	}
	_ = syscall.Kill(job.Child("python3"), syscall.SIGKILL)
	t.Log("\n" + job.Finish().Stderr)
	for _, name := range []string{"sin", "cos"} {
		line := lineWith(t, script, "# "+name)
		nodes := c.Spans().OfKind("kernel").Where(func(s *testkit.Span) bool {
			return s.Attrs["code.file.path"] == script && s.Int("code.line.number") == line
		})
		if nodes.Count() != 5 {
			t.Errorf("%d of 5 kernels have the line of %s: %s", nodes.Count(), name, c.Spans().Forest())
		}
	}
}

func TestOrdinaryUserGetsTheLineThatWasLoading(t *testing.T) {
	needGPU(t)
	t.Parallel()
	home, err := os.MkdirTemp("", "gpuspan-user-") //nolint:usetesting // t's is closed to others
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(home)
	loops := filepath.Join(work, "programs/loops")
	testkit.Run(t, testkit.Command(t, "cp", filepath.Join(binaries, "gpuspan"), loops+"/decoding_loader.py", loops+"/stopwatch.py", home)).Succeeded(t)
	cmd := testkit.Command(t, "sh", "-ec", `test "$(id -u)" != 0; ./gpuspan run --endpoint=none -- python3 decoding_loader.py`)
	cmd.Dir, cmd.Env = home, append(cmd.Env, "HOME="+home, "XDG_CACHE_HOME=", "XDG_STATE_HOME=", "USER=user")
	if os.Getuid() == 0 {
		const nobody = 65534
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		if err := os.Chown(home, nobody, nobody); err != nil {
			t.Fatal(err)
		}
	}
	r := testkit.Run(t, cmd).Succeeded(t)
	t.Log("\n" + r.Stderr)
	r.Says(t, "decoding_loader.py:"+strconv.Itoa(lineWith(t, home+"/decoding_loader.py", "# guilty")))
}
