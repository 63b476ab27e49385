package device

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gpuspan/gpuspan/internal/capture/find"
)

const (
	// startTimeout is how long the command's start waits for a sampler.
	startTimeout = 20 * time.Second
	// stopTimeout is how long a sampler gets to give the counters back.
	stopTimeout = time.Second
	// maxReplies bounds the replies that wait for the agent. Later samples are dropped, so that the sampler never waits.
	maxReplies = 1024
)

// A sampler is the agent's end of a sampler's process.
type sampler struct {
	process *os.Process
	replies chan reply    // closed when the process has given the counters back, or has died
	ask     chan struct{} // asks for the samples so far; closing it stops the process
}

// startSampler starts a sampler's process, and does not wait for it. A failure is its first reply.
func startSampler(r request) *sampler {
	s := &sampler{replies: make(chan reply, maxReplies+1), ask: make(chan struct{}, 1)}
	if err := s.start(r); err != nil {
		s.replies <- reply{UUID: r.UUID, Error: fmt.Sprintf("their sampler does not start: %v; raise the limits on processes and open files", err)}
		close(s.replies)
	}
	return s
}

func (s *sampler) start(r request) error {
	replies, theirs, err := os.Pipe()
	if err != nil {
		return err
	}
	defer theirs.Close()
	cmd := exec.Command("/proc/self/exe", SamplerCommand) //nolint:noctx // stop ends it
	cmd.ExtraFiles = []*os.File{theirs}
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.Contains(entry, "_INJECTION64_PATH=") })
	if r.UUID != "" {
		cmd.Env = append(cmd.Env, "CUDA_VISIBLE_DEVICES="+r.UUID) // so CUDA's and CUPTI's device 0 can be no other GPU
	}
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return errors.Join(err, replies.Close())
	}
	s.process = cmd.Process
	go func() {
		defer stdin.Close()
		out := gob.NewEncoder(stdin)
		_ = out.Encode(r) // if the process has died, receive says so
		for range s.ask {
			_ = out.Encode(true)
		}
	}()
	go func() {
		s.receive(gob.NewDecoder(replies))
		_ = replies.Close()
		_ = cmd.Wait()
	}()
	return nil
}

func (s *sampler) receive(in *gob.Decoder) {
	defer close(s.replies)
	for {
		var r reply
		if in.Decode(&r) != nil {
			r.Error = "their sampler has crashed; run gpuspan doctor"
		}
		if r.Error != "" || len(s.replies) < maxReplies {
			s.replies <- r
		}
		if r.Error != "" {
			return
		}
	}
}

// first waits for the reply that says whether sampling has started.
func (s *sampler) first() reply {
	select {
	case r := <-s.replies:
		return r
	case <-time.After(startTimeout):
		return reply{Error: fmt.Sprintf("their sampler has not started within %v; see what nvidia-smi and dmesg say of the GPU", startTimeout)}
	}
}

// stopAll stops some samplers, and waits a moment for them to give the counters back. It kills those that do not.
func stopAll(samplers ...*sampler) {
	for _, s := range samplers {
		close(s.ask)
	}
	deadline := time.Now().Add(stopTimeout)
	for _, s := range samplers {
		for open := true; open; {
			select {
			case _, open = <-s.replies:
			case <-time.After(time.Until(deadline)):
				if s.process != nil {
					_ = s.process.Kill()
				}
				open = false
			}
		}
	}
}

// libraries lists the copies of CUPTI that a sampler should try. chosen is the value of --cupti, and program that
// of the command, which may be in an environment that has a CUPTI. Either may be empty.
func libraries(chosen, program string) (paths []string) {
	places := []string{chosen}
	if strings.Contains(program, "/bin/") {
		places = append(places, filepath.Dir(filepath.Dir(program)))
	}
	for _, folder := range find.Search(os.Getenv) {
		places = append(places, folder.Path)
	}
	var lacking []string // have no library for the counters beside them, though the loader may find one
	for _, place := range places {
		path, err := find.Resolve(place)
		if err != nil {
			continue
		}
		if _, err := os.Stat(filepath.Join(filepath.Dir(path), "libnvperf_host.so")); err == nil {
			paths = append(paths, path)
		} else {
			lacking = append(lacking, path)
		}
	}
	return slices.Concat(paths, lacking, []string{"libcupti.so.13", "libcupti.so.12"})
}
