// Package install tries each way to get gpuspan, outside the checkout.
package install

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

var (
	work   string
	origin string // the URL of a repository that has the working tree as its one commit
	clone  string // the folder of a clone of origin
)

func TestMain(m *testing.M) {
	testkit.CleanEnvironment()
	work, _ = os.MkdirTemp("", "gpuspan-install-")
	defer os.RemoveAll(work)
	testkit.UseFolder(work)
	origin, clone = "file://"+work+"/origin", work+"/clone"
	m.Run()
}

var makeClone = sync.OnceValue(func() error {
	out, err := exec.Command("sh", "-ec", `
		mkdir "$0/origin"
		git -C ../.. ls-files -z --cached --others --exclude-standard | tar -C ../.. -c --null --ignore-failed-read -T - | tar -x -C "$0/origin"
		cd "$0/origin"
		git init -q && git add -A && git -c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit -qm test
		git clone -q "$1" "$2"`, work, origin, clone).CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	return nil
})

// shell returns a script, to run in the clone.
func shell(t *testing.T, script string, args ...string) *exec.Cmd {
	t.Helper()
	testkit.Program(t, "git")
	if err := makeClone(); err != nil {
		t.Fatal(err)
	}
	// testkit.Command is not used, because its time limit is too short for a first build.
	cmd := exec.CommandContext(t.Context(), "sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.Dir, cmd.Env = clone, os.Environ()
	return cmd
}

func sh(t *testing.T, script string, args ...string) testkit.Result {
	t.Helper()
	return testkit.Run(t, shell(t, script, args...)).Succeeded(t)
}

// ranges builds testdata/ranges.c with a compiler.
func ranges(t *testing.T, cc string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "ranges")
	sh(t, `"$1" -std=gnu11 -isystem "$2" -o "$3" test/install/testdata/ranges.c -ldl`, cc, testkit.Headers(t, "13.2"), path)
	return path
}

const forest = "step(forward[done]) step(forward[done])"

// isolated runs a script as the root of namespaces of its own, in which it may mount things.
func isolated(t *testing.T, script string, args ...string) *exec.Cmd {
	t.Helper()
	if out, err := exec.Command(testkit.Program(t, "unshare"), "-Urm", "true").CombinedOutput(); err != nil {
		testkit.Missing(t, "a user namespace", string(out))
	}
	return testkit.Command(t, "unshare", append([]string{"-Urm", "sh", "-ec", script, "sh"}, args...)...)
}
