// Package test runs the gpuspan binary as users do, with no GPU. A test that does not need the whole
// binary belongs beside the code that it tests.
package test

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

var (
	work    string
	gpuspan string
)

func TestMain(m *testing.M) {
	testkit.CleanEnvironment()
	work, _ = os.MkdirTemp("", "gpuspan-test-")
	defer os.RemoveAll(work)
	if out, err := exec.Command("go", "build", "-o", work+"/", "../cmd/gpuspan", "../examples/vectoradd", "../examples/service", "./testdata/goranges", "./testdata/goexit").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v\n%s", err, out))
	}
	gpuspan = filepath.Join(work, "gpuspan")
	testkit.UseFolder(work)
	// Commands would inherit an ignored signal, but not a caught one.
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, syscall.SIGTSTP) // signal.Ignored does not report an inherited SIGTSTP
	if signal.Ignored(syscall.SIGINT) {
		signal.Notify(caught, syscall.SIGINT)
	}
	m.Run()
}

// program builds a file of testdata against NVIDIA's headers, once.
func program(t testing.TB, source string) string {
	t.Helper()
	return testkit.CompileOnce(t, work, "testdata/"+source)
}

func trace(t *testing.T, args ...string) testkit.Result {
	t.Helper()
	r := testkit.Trace(t, gpuspan, nil, args...)
	r.Spans.Check(t)
	return r
}

func cli(t *testing.T, args ...string) testkit.Result {
	t.Helper()
	return testkit.Run(t, testkit.Command(t, gpuspan, args...))
}

func start(t *testing.T, args ...string) *testkit.Job {
	t.Helper()
	return testkit.Start(t, gpuspan, nil, args...)
}

func kill(t *testing.T, pid int, s syscall.Signal) {
	t.Helper()
	if err := syscall.Kill(pid, s); err != nil {
		t.Fatal(err)
	}
}

// awaitState waits until the process is in one of the states, given as the letters that ps shows. X means that it is gone.
func awaitState(t *testing.T, pid int, states string) {
	t.Helper()
	testkit.Eventually(t, fmt.Sprintf("process %d to be in state %s", pid, states), func() bool {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		return strings.Contains(states, append(strings.Fields(string(stat)), "", "", "X")[2])
	})
}

// openTerminal opens a pseudo-terminal, and returns the user's end and the program's end.
func openTerminal(t *testing.T) (master, terminal *os.File) {
	t.Helper()
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { master.Close() })
	_ = unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0)
	number, _ := unix.IoctlGetInt(int(master.Fd()), unix.TIOCGPTN)
	terminal, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	return master, terminal
}
