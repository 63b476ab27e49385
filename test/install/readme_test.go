package install

import (
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

func blocks(t *testing.T, language string) (blocks []string) {
	t.Helper()
	for _, m := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(sh(t, "cat README.md").Stdout, -1) {
		blocks = append(blocks, m[1])
	}
	if len(blocks) == 0 {
		t.Fatalf("the README has no %s", language)
	}
	return blocks
}

func TestREADMECommands(t *testing.T) {
	compiler(t, "amd64")
	testkit.Tool(t, "jaeger jaeger-ui", "jaeger-ui/index.html")
	bin := t.TempDir()
	// The user's own script, and a machine without Docker, whose ports could not be chosen.
	sh(t, `echo "import os; os.execv('$1', ['ranges'])" >train.py; ln -s "$2" "$3/python"; ln -s "$(which false)" "$3/docker"`,
		ranges(t, "cc"), testkit.Tool(t, "python", "python/bin/python"), bin)
	jaeger, env, addresses := testkit.PlanJaeger(t)
	// -trimpath lets a build in a new folder use Go's cache.
	env = append(env, "PATH="+bin+":"+os.Getenv("PATH"), "GOBIN="+bin, "GOFLAGS=-trimpath", "GPUSPAN_ENDPOINT=none")

	for line := range strings.Lines(strings.Join(blocks(t, "sh"), "")) {
		line, _, _ = strings.Cut(line, "#")
		line, background := strings.CutSuffix(strings.TrimSpace(line), "&")
		if line == "make test" { // this test is part of it, so it is only listed
			line = "make -n test"
		}
		cmd := shell(t, line)
		cmd.Env = append(cmd.Env, env...)
		switch {
		case background:
			cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
			testkit.StartServer(t, cmd, addresses...)
			env = append(env, "GPUSPAN_ENDPOINT="+jaeger.GRPC)
		case line == "make demo":
			testkit.Run(t, cmd).Succeeded(t).Prints(t, "made on an H100", `1\. Starved.*\n *decoding_loader.py:21 `, `Line 21 is:\n.*decompress`)
		case line == "make dist": // it is slow, so all tests share one run of it
			unpack(t, "amd64")
		case line == "gpuspan doctor": // it fails without a GPU, as it should
			testkit.Run(t, cmd).Prints(t, "ok    ranges", "ok    collector")
		default:
			testkit.Run(t, cmd).Succeeded(t)
		}
	}
	sh(t, "cat bin/demo.html").Prints(t, "Starved")
	sh(t, "cat train.html").Prints(t, "forward")
	testkit.Eventually(t, "Jaeger to have the steps", func() bool { return len(jaeger.Spans(t, "train.py").Named("forward")) == 2 })
}

func TestREADMEGoSnippets(t *testing.T) {
	folder := module(t, `package main
		import ("context"; "net/http"; "github.com/gpuspan/gpuspan/nvtx")
		func launchKernels() { nvtx.Mark("launched") }
		func main() {
			r := new(http.Request)
			`+strings.Join(blocks(t, "go"), "")+"}")
	testkit.Trace(t, unpack(t, "amd64"), nil, folder+"/user").Succeeded(t).Spans.WantForest(t, "infer[launched]")
}
