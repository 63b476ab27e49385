package cupti

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/gpuspan/gpuspan/internal/capture/core"
	"github.com/gpuspan/gpuspan/internal/capture/find"
	"github.com/gpuspan/gpuspan/internal/capture/shm"
)

const (
	envNVTX = "NVTX_INJECTION64_PATH"
	envCUDA = "CUDA_INJECTION64_PATH"
)

// Environ returns a copy of env with the variables that make a program and its descendants report
// to l. It must be called before [Listener.Run].
//
// The first call on a machine puts the capture library in the user's cache folder, and compiles it
// with $CC or cc unless this program was built with it inside. Programs load a copy in the
// user's state folder, so that the cache may be cleared while they run.
func (l *Listener) Environ(env []string) ([]string, error) {
	library, err := core.Install()
	if err != nil {
		return nil, err
	}
	l.library = library
	getenv := func(key string) string {
		for _, entry := range slices.Backward(env) {
			if value, ok := strings.CutPrefix(entry, key+"="); ok {
				return value
			}
		}
		return ""
	}
	set := [][2]string{
		{envNVTX, library},
		{shm.EnvSocket, l.name},
		{shm.EnvChunks, strconv.Itoa(l.config.chunks())},
		{shm.EnvOptions, strconv.Itoa(l.config.options)},
		{shm.EnvStderr, stderrIdentity()},
		{core.EnvClock, strconv.FormatInt(core.ClockOffset(), 10)},
	}
	nested := getenv(shm.EnvSocket) != ""
	switch {
	case !l.config.noGPU:
		set = append(set, [2]string{envCUDA, library}, [2]string{shm.EnvCUPTI, l.config.library},
			[2]string{shm.EnvSearch, find.List(getenv)})
	case nested:
		set = append(set, [2]string{envCUDA, ""})
	}

	if nested {
		l.warn("this command is already under gpuspan; only the innermost gpuspan will see it")
	}
	out := slices.Clone(env)
	for _, pair := range set {
		key, value := pair[0], pair[1]
		other := getenv(key)
		if other != "" && !nested && (key == envNVTX || key == envCUDA) {
			l.warn("%s was set to %s; only one tool can have it, so that one will not see this command", key, other)
		}
		out = slices.DeleteFunc(out, func(entry string) bool { return strings.HasPrefix(entry, key+"=") })
		if value != "" {
			out = append(out, key+"="+value)
		}
	}
	return out, nil
}

// stderrIdentity returns the device and inode of this process's stderr, or "" if it has none.
// The capture library compares them with those of the traced process's stderr before it writes a message there.
func stderrIdentity() string {
	var st unix.Stat_t
	if unix.Fstat(unix.Stderr, &st) != nil {
		return ""
	}
	return fmt.Sprintf("%d:%d", st.Dev, st.Ino)
}
