package session

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/gpuspan/gpuspan/cupti"
	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/control"
	"github.com/gpuspan/gpuspan/internal/recording"
)

// NotebookCommand is the only argument of a gpuspan that must call [ServeNotebook].
const NotebookCommand = "__notebook"

// workPatience is how long the end of a cell waits while none of its GPU work finishes.
const workPatience = 10 * time.Second

// python/gpuspan/_agent.py sends one request on each line, and gets one reply for each. Before those, it gets a
// reply with Env.
type (
	cellRequest struct {
		ID       int
		Begin    string   // the name of a cell that is about to run; if empty, the cell has ended
		Output   string   // a pattern for [recording.Create], or empty for the state folder
		Warnings []string // for this cell and all later ones
	}
	cellReply struct {
		ID        int      `json:"id"`
		Env       []string `json:"env,omitempty"`
		Recording string   `json:"recording,omitempty"`
		Warnings  []string `json:"warnings,omitempty"`
		Error     string   `json:"error,omitempty"`
	}
)

// A notebook is a session that is paused except during cells, each of which gets a recording. All but its session
// belongs to the listener's goroutine.
type notebook struct {
	*Session
	excerpts *recording.Excerpts
	cell     *recording.Writer          // nil between cells
	warnings []string                   // of the cell's recording
	reported map[uint32]event.Watermark // each running process's latest
	usesGPU  map[uint32]bool            // the running processes that have made a CUDA call
	works    uint64                     // how much GPU work has been reported
}

// ServeNotebook traces cells of the parent process, a notebook's kernel, until in ends or that process does.
// It sends no spans.
func ServeNotebook(c Config, in io.Reader, out io.Writer) error {
	c.Argv, c.PID, c.Endpoint, c.Paused = []string{"python"}, os.Getppid(), "none", true
	c.Output, c.RingSize, c.MaxOverhead, c.ProfilerAPI, c.Counters = "", 0, 0, false, false
	ctx := context.Background()
	s, err := New(ctx, c, io.Discard) // the warnings are in each cell's recording
	if err != nil {
		return err
	}
	if s.stopControl != nil {
		s.stopControl() // only cells may pause and resume
	}
	env, err := s.Environ(os.Environ())
	if err != nil {
		return err
	}
	n := &notebook{Session: s, excerpts: recording.NewExcerpts(), reported: map[uint32]event.Watermark{}, usesGPU: map[uint32]bool{}}
	n.excerpts.Restate, s.follower = s.stages.Correlator.Restate, n.follow
	s.Begin(c.PID)
	defer n.endCell(ctx) // keeps the cell in which a kernel has died

	replies, requests := json.NewEncoder(out), readRequests(in)
	inherited := os.Environ()
	err = replies.Encode(cellReply{Env: slices.DeleteFunc(env, func(entry string) bool { return slices.Contains(inherited, entry) })})
	// The kernel's forked children may keep the input open after it has gone.
	for err == nil && os.Getppid() == c.PID {
		select {
		case r, open := <-requests:
			if !open {
				return nil
			}
			reply := n.endCell(ctx)
			if r.Begin != "" {
				reply = n.beginCell(ctx, r)
			}
			reply.ID = r.ID
			err = replies.Encode(reply)
		case <-time.After(time.Second):
		}
	}
	return nil
}

func readRequests(in io.Reader) <-chan cellRequest {
	requests := make(chan cellRequest)
	go func() {
		defer close(requests)
		for decoder := json.NewDecoder(in); ; {
			var r cellRequest
			if decoder.Decode(&r) != nil {
				return
			}
			requests <- r
		}
	}()
	return requests
}

func (n *notebook) follow(ev event.Event) {
	n.excerpts.Write(ev)
	// Only some events matter here.
	switch e := ev.(type) {
	case *event.Work:
		n.works++
	case *event.Call:
		n.usesGPU[e.Process] = true
	case *event.ProcessStart:
		n.reported[e.Process] = event.Watermark{}
	case *event.Watermark:
		n.reported[e.Process] = *e
	case *event.ProcessEnd:
		delete(n.reported, e.Process)
		delete(n.usesGPU, e.Process)
	}
}

func (n *notebook) beginCell(ctx context.Context, r cellRequest) (reply cellReply) {
	n.answer(ctx, control.Resume)
	var failure error
	err := n.listener.Do(ctx, func() {
		for _, text := range r.Warnings {
			n.handle(&event.Notice{Header: event.Header{Time: cupti.Now()}, Text: text, Warning: true})
		}
		n.warnings = nil
		warn := func(text string) { n.warnings = append(n.warnings, text) }
		if r.Output == "" {
			n.cell, failure = recording.Store(r.Begin, n.config.PID, n.config.OutputLimit, warn)
		} else {
			n.cell, failure = recording.Create(r.Output, n.config.PID, n.config.OutputLimit, warn)
		}
		if failure != nil {
			n.setPaused(true, control.Limit{})
			return
		}
		n.cell.Restate = n.excerpts.Restate
		n.excerpts.Begin(n.cell, r.Begin, cupti.Now())
	})
	if err = errors.Join(err, failure); err != nil {
		reply.Error = err.Error()
	}
	return reply
}

// endCell pauses capture, waits for the cell's GPU work and closes its recording. It does nothing between cells.
func (n *notebook) endCell(ctx context.Context) (reply cellReply) {
	stop, deadline, works := cupti.Now(), time.Now().Add(workPatience), uint64(0)
	done := false
	err := n.listener.Do(ctx, func() {
		done = n.cell == nil
		if !done {
			n.excerpts.Stop(stop)
			n.setPaused(true, control.Limit{})
		}
	})
	for err == nil && !done {
		time.Sleep(2 * time.Millisecond)
		err = n.listener.Do(ctx, func() {
			if n.works != works {
				works, deadline = n.works, time.Now().Add(workPatience)
			}
			if n.awaitsWork(stop) {
				if time.Now().Before(deadline) {
					return
				}
				n.warnings = append(n.warnings, fmt.Sprintf("GPU work was still running %v after the cell, and is left without its times", workPatience))
			}
			n.excerpts.End(n.reported)
			if n.cell.Shortfall() != "" {
				n.warnings = append(n.warnings, "the recording is incomplete: "+n.cell.Shortfall())
			}
			reply.Recording, reply.Warnings, n.cell, done = n.cell.Path(), n.warnings, nil, true
		})
	}
	if err != nil {
		reply.Error = err.Error()
	}
	return reply
}

// awaitsWork reports whether some work that was launched before the given time may yet be reported. A launch can have
// finished long before its record comes, so only the watermarks can tell.
func (n *notebook) awaitsWork(stop int64) bool {
	for process, w := range n.reported {
		if w.Time < stop || n.usesGPU[process] && w.GPU < stop {
			return true
		}
	}
	return false
}
