package testkit

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// CleanEnvironment keeps a developer's own settings from sending a test's spans elsewhere.
func CleanEnvironment() {
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(name, "OTEL_") || strings.HasPrefix(name, "TRACE") || strings.HasSuffix(name, "_INJECTION64_PATH") ||
			strings.HasPrefix(name, "GPUSPAN_") && name != "GPUSPAN_TOOLS" && name != "GPUSPAN_RECORDING" {
			_ = os.Unsetenv(name)
		}
	}
}

// UseFolder puts gpuspan's cache and state folders in work, so that tests leave nothing on the machine.
// The tools and Go's build cache stay where they are.
func UseFolder(work string) {
	goCache, _ := exec.Command("go", "env", "GOCACHE").Output()
	for name, value := range map[string]string{
		"GOCACHE": strings.TrimSpace(string(goCache)), "GPUSPAN_TOOLS": ToolsFolder(),
		"XDG_CACHE_HOME": filepath.Join(work, "cache"), "XDG_STATE_HOME": filepath.Join(work, "state"),
	} {
		_ = os.Setenv(name, value)
	}
}
