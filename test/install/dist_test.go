package install

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

var (
	dist   sync.Once
	triple = map[string]string{"amd64": "x86_64-conda-linux-gnu", "arm64": "aarch64-conda-linux-gnu"}
)

func compiler(t *testing.T, arch string) string {
	return testkit.Tool(t, "compilers", fmt.Sprintf("gcc-%s/bin/%s-gcc", arch, triple[arch]))
}

// sysroot returns the cross compiler's root folder, which has glibc 2.28.
func sysroot(t *testing.T, arch string) string {
	return testkit.Tool(t, "compilers", fmt.Sprintf("gcc-%s/%s/sysroot", arch, triple[arch]))
}

// unpack returns the gpuspan of an archive.
func unpack(t *testing.T, arch string) string {
	t.Helper()
	compiler(t, arch)
	dist.Do(func() { sh(t, "make dist") })
	folder := t.TempDir()
	sh(t, `cd dist; sha256sum --check SHA256SUMS; tar -xzf "gpuspan-linux-$1.tar.gz" -C "$2"`, arch, folder).Prints(t, arch+".tar.gz: OK")
	sh(t, `cat "$1/LICENSE" "$1/THIRD_PARTY_LICENSES"`, folder).Prints(t, "Apache License", `==== google.golang.org/grpc\s+Apache`, `==== Go\s+Copyright`)
	return filepath.Join(folder, "gpuspan")
}

// checkPortable checks gpuspan, and the library that it has left in a cache.
func checkPortable(t *testing.T, gpuspan, cache string) {
	t.Helper()
	files, _ := filepath.Glob(cache + "/gpuspan/*.so")
	if len(files) != 1 {
		t.Fatalf("the cache has %q", files)
	}
	for _, path := range append(files, gpuspan) {
		f, err := elf.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		defer f.Close()
		symbols, _ := f.ImportedSymbols()
		for _, s := range symbols {
			var minor int
			if _, err := fmt.Sscanf(s.Version, "GLIBC_2.%d", &minor); minor > 28 || err != nil && s.Version != "" {
				t.Errorf("%s needs %s of %s", path, s.Name, s.Version)
			}
		}
		rpath, _ := f.DynString(elf.DT_RPATH)
		runpath, _ := f.DynString(elf.DT_RUNPATH)
		if len(rpath)+len(runpath) > 0 || len(symbols) == 0 {
			t.Errorf("%s has %d symbols, and looks for libraries in %q and %q", path, len(symbols), rpath, runpath)
		}
	}
}

func TestArchiveTracesWithNoCompiler(t *testing.T) {
	gpuspan, cache := unpack(t, "amd64"), t.TempDir()
	r := testkit.Trace(t, gpuspan, []string{"PATH=", "CC=none", "XDG_CACHE_HOME=" + cache}, ranges(t, "cc")).Succeeded(t)
	r.Spans.WantForest(t, forest)
	checkPortable(t, gpuspan, cache)
}

func TestArchiveRunsOnGlibc228(t *testing.T) {
	c := testkit.NewCollector(t)
	r := testkit.Run(t, isolated(t, `
		cd "$1"; mkdir lib64 proc dev tmp; cp "$2" "$3" .
		mount --rbind "$4/lib64" lib64; mount --rbind /proc proc; mount --rbind /dev dev
		exec env -i "$(PATH=$PATH:/usr/sbin:/sbin command -v chroot)" . /gpuspan run --endpoint "$5" -- /ranges`,
		t.TempDir(), unpack(t, "amd64"), ranges(t, compiler(t, "amd64")), sysroot(t, "amd64"), c.GRPC))
	r.Succeeded(t).Says(t, "Nothing was lost")
	c.Spans().WantForest(t, forest)
}

func TestArm64ArchiveTracesUnderQEMU(t *testing.T) {
	qemu, gpuspan, program := testkit.Program(t, "qemu-aarch64"), unpack(t, "arm64"), ranges(t, compiler(t, "arm64"))
	// gpuspan starts other programs, so QEMU is registered with the kernel for arm64 files, which have b7 00 at offset 18.
	const register = `mount -t binfmt_misc none /proc/sys/fs/binfmt_misc; printf %s ":arm64:M:18:\\xb7\\x00::$1:" >/proc/sys/fs/binfmt_misc/register; shift; `
	if out, err := isolated(t, register, qemu).CombinedOutput(); err != nil {
		testkit.Missing(t, "a binfmt_misc of the test's own", "use Linux 6.7 or later: "+string(out))
	}
	c, cache := testkit.NewCollector(t), t.TempDir()
	cmd := isolated(t, register+`exec "$@"`, qemu, gpuspan, "run", "--endpoint", c.GRPC, "--", program)
	cmd.Env = append(cmd.Env, "QEMU_LD_PREFIX="+sysroot(t, "arm64"), "XDG_CACHE_HOME="+cache)
	testkit.Run(t, cmd).Succeeded(t).Says(t, "Nothing was lost")
	c.Spans().WantForest(t, forest)
	checkPortable(t, gpuspan, cache)
}

func TestReadOnlyHomeAndNoexecTmp(t *testing.T) {
	gpuspan, program := unpack(t, "amd64"), ranges(t, "cc")
	for _, c := range []struct{ home, tmp, bin, says string }{
		{"ro", "exec", "ro", "Nothing was lost"},
		{"rw", "noexec", "ro", "Nothing was lost"},
		{"noexec", "exec", "ro", "Nothing was lost"},
		{"ro", "noexec", "ro", "set XDG_CACHE_HOME to a folder of yours in which programs may run"},
		{"ro", "ro", "rw", "Nothing was lost"},
	} {
		collector := testkit.NewCollector(t)
		cmd := isolated(t, `mount -t tmpfs -o "$1" none "$HOME"; mount -t tmpfs -o "$2" none "$TMPDIR"
			mount --bind "${4%/*}" "${4%/*}"; mount -o "remount,bind,$3" "${4%/*}"; shift 3; exec "$@"`,
			c.home, c.tmp, c.bin, gpuspan, "run", "--endpoint", collector.GRPC, "--", program)
		// In its namespace gpuspan is root, whose state folder would be the real /var/lib. It gets an ordinary user's instead.
		home := t.TempDir()
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "XDG_STATE_HOME=" + home + "/.local/state", "TMPDIR=" + t.TempDir()}
		testkit.Run(t, cmd).Succeeded(t).Says(t, c.says)
		if strings.Contains(c.says, "lost") {
			collector.Spans().WantForest(t, forest)
		}
	}
}
