package device

import (
	"slices"
	"testing"

	"github.com/gpuspan/gpuspan/cupti/event"
)

func TestUsersAreIdentifiedInAnyPIDNamespace(t *testing.T) {
	for name, c := range map[string]struct {
		host           bool
		traced, listed []int // pids; traced processes are numbered from 1
		want           []uint32
		others         uint32
	}{
		"on the host":                  {true, []int{10, 11}, []int{11, 99, 10}, []uint32{2, 0, 1}, 1},
		"a stranger after our reset":   {true, []int{10}, []int{99}, []uint32{0}, 1},
		"the namespace's pids":         {false, []int{10, 11}, []int{10, 99}, []uint32{1, 0}, 1},
		"alone, with the host's pid":   {false, []int{10}, []int{5000}, []uint32{1}, 0},
		"two, with the host's pids":    {false, []int{10, 11}, []int{5000, 5001}, []uint32{0, 0}, 0},
		"shared, with the host's pids": {false, []int{10}, []int{5000, 5001, 5002}, []uint32{0, 0, 0}, 1},
		"beside the sampler":           {true, []int{10}, []int{10, 77}, []uint32{1, 0}, 0},
		"one pid for a whole sandbox":  {false, []int{1, 11}, []int{1, 1}, []uint32{0, 0}, 0},
		"none listed":                  {false, []int{10}, nil, nil, 0},
	} {
		all := traced{processes: map[uint32]*tracedProcess{}, hostPIDs: c.host}
		for i, pid := range c.traced {
			header := event.Header{Process: uint32(i + 1)}
			all.handle(&event.ProcessStart{Header: header, PID: pid}, nil)
			all.handle(&event.Device{Header: header, UUID: "GPU-0"}, nil)
			all.handle(&event.Work{Header: header}, func(string) {})
		}
		r := &event.Reading{UUID: "GPU-0"}
		for _, pid := range c.listed {
			r.Users = append(r.Users, event.User{PID: pid})
		}
		all.identify(r, 77)
		var got []uint32
		for _, u := range r.Users {
			got = append(got, u.Process)
			if u.Process != 0 && u.PID != c.traced[u.Process-1] {
				t.Errorf("%s: process %d has pid %d", name, u.Process, u.PID)
			}
		}
		if !slices.Equal(got, c.want) || r.Others != c.others {
			t.Errorf("%s: got %v and %d others; want %v and %d", name, got, r.Others, c.want, c.others)
		}
	}
}
