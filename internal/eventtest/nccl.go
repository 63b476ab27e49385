package eventtest

import (
	"fmt"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
)

// InNCCL runs body, unless it is nil, inside one of NCCL's ranges. The fields may be empty.
func (s *Stream) InNCCL(name, fields string, body func()) {
	s.PushWith(event.Push{Annotation: event.Annotation{Domain: "NCCL", Message: name, Fields: fields}})
	if body != nil {
		body()
	}
	s.PopWith(event.Pop{Domain: "NCCL"})
}

// InitCommunicator makes a communicator of NCCL's, in which the process has the given rank.
func (s *Stream) InitCommunicator(id uint64, size, rank int) {
	s.PushWith(event.Push{Annotation: event.Annotation{Domain: "NCCL", Message: "ncclCommInitRankConfig"}})
	s.PopWith(event.Pop{Domain: "NCCL", Fields: fmt.Sprintf(`{"NCCL communicator ID":%d,"No. of ranks":%d,"Rank":%d,"CUDA device":0}`, id, size, rank)})
}

// Collective calls a function of NCCL, such as ncclAllReduce, which launches a kernel of duration d.
func (s *Stream) Collective(function string, communicator, bytes uint64, d time.Duration) {
	s.InNCCL(function, fmt.Sprintf(`{"NCCL communicator ID":%d,"Message size [bytes]":%d}`, communicator, bytes), func() { s.LaunchNCCL(d) })
}

// LaunchNCCL launches one of NCCL's kernels.
func (s *Stream) LaunchNCCL(d time.Duration) {
	const name = "ncclDevKernel_Generic"
	s.CallWith(event.Call{Op: event.OpKernel, Kernel: name}, func() { s.Queue(Kernel(name), d) })
}
