package device

import (
	"slices"

	"github.com/gpuspan/gpuspan/cupti/event"
)

// traced knows which of a run's living processes use which GPUs.
type traced struct {
	processes map[uint32]*tracedProcess
	latest    [2]uint32 // the process and the device of the latest work
	// hostPIDs is true if the agent's pids are the host's. In any other pid namespace, some drivers give
	// the namespace's pids, some the host's, and a sandbox may give one pid to all its processes.
	hostPIDs bool
}

type tracedProcess struct {
	pid     int
	paused  bool
	visible map[uint32]string // the UUIDs of the GPUs that it can see, by its own numbers
	gpus    []string          // those that it has used
}

// handle takes the stream's next event. If that shows that a process uses a GPU, it calls use, which may hear of a GPU again.
func (t *traced) handle(ev event.Event, use func(uuid string)) {
	// Only some events matter here.
	switch e := ev.(type) {
	case *event.Work:
		t.latest = [2]uint32{e.Process, e.Device}
		t.processes[e.Process].uses(e.Device, use)
	case *event.Switch:
		p := t.processes[e.Process]
		if p != nil && !e.GPU {
			p.paused = !e.On
		}
	case *event.Call:
		if e.Op == event.OpAlloc { // the call does not say on which GPU
			p := t.processes[e.Process]
			if p != nil && len(p.visible) == 1 {
				p.uses(0, use)
			}
		}
	case *event.ProcessStart:
		t.processes[e.Process] = &tracedProcess{pid: e.PID, visible: map[uint32]string{}}
	case *event.ProcessEnd:
		delete(t.processes, e.Process)
	case *event.Device:
		p := t.processes[e.Process]
		if p != nil && len(p.visible) < maxGPUs {
			p.visible[e.Index], t.latest = e.UUID, [2]uint32{}
		}
	}
}

func (p *tracedProcess) uses(device uint32, use func(uuid string)) {
	if p != nil && p.visible[device] != "" && !slices.Contains(p.gpus, p.visible[device]) {
		p.gpus = append(p.gpus, p.visible[device])
		use(p.visible[device])
	}
}

// uuid returns the UUID of one of a process's devices, if that is known.
func (t *traced) uuid(process, device uint32) string {
	if t.processes[process] == nil {
		return ""
	}
	return t.processes[process].visible[device]
}

// uses reports whether a living process has used a GPU.
func (t *traced) uses(uuid string) bool {
	for _, p := range t.processes {
		if slices.Contains(p.gpus, uuid) {
			return true
		}
	}
	return false
}

// capturing reports whether there is a process that is not paused.
func (t *traced) capturing() bool {
	for _, p := range t.processes {
		if !p.paused {
			return true
		}
	}
	return false
}

// identify finds the traced processes among a reading's users, and counts the users that cannot belong to the run.
// sampler is the pid of the process that samples the GPU's counters, or 0. The driver may list that too.
func (t *traced) identify(r *event.Reading, sampler int) {
	var missing []uint32 // traced processes that have used the GPU, and whose pids the driver does not list
	found := 0
	for number, p := range t.processes {
		hasPID := func(u event.User) bool { return u.PID == p.pid }
		i := slices.IndexFunc(r.Users, hasPID)
		switch {
		case i >= 0 && !slices.ContainsFunc(r.Users[i+1:], hasPID):
			r.Users[i].Process = number
			found++
		case slices.Contains(p.gpus, r.UUID):
			missing = append(missing, number)
		}
	}
	own := found + len(missing)
	switch {
	case t.hostPIDs || found > 0: // the pids agree, so the missing processes have given up their contexts
		own = found
		if sampler != 0 && slices.ContainsFunc(r.Users, func(u event.User) bool { return u.PID == sampler }) {
			own++
		}
	case len(missing) == 1 && len(r.Users) == 1:
		r.Users[0].Process, r.Users[0].PID = missing[0], t.processes[missing[0]].pid
	case sampler != 0:
		own++
	}
	r.Others = uint32(max(len(r.Users)-own, 0))
}
