package correlate

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/eventtest"
	"github.com/gpuspan/gpuspan/internal/model"
)

// A training is a script whose launches are told apart by their kernels' names.
type training struct {
	*script
	kernels map[string]string // as "LINE OPERATOR", with a ~ in front if the stack was taken by chance
	ranges  map[string]uint32 // their lines
}

func newTraining() *training {
	s := &training{newScript(Config{}), map[string]string{}, map[string]uint32{}}
	var visit func(r *model.Range)
	visit = func(r *model.Range) {
		s.ranges[r.Name] = model.SiteOf(r.Stack).Line
		for _, l := range r.Launches {
			for i := range l.Work {
				text := fmt.Sprint(model.SiteOf(l.StackOf(&l.Work[i])).Line, " ", l.Forward)
				if l.ByChance {
					text = "~" + text
				}
				s.kernels[workName(&l.Work[i])] = strings.TrimSpace(text)
			}
		}
		for _, child := range r.Ranges {
			visit(child)
		}
	}
	s.inspect = func(t *model.Trace) { visit(t.Root) }
	return s
}

func line(n int) *event.Stack { return eventtest.NewStack(fmt.Sprintf("train.py:%d step", n)) }

// inBackward returns the stack of a thread that called loss.backward() at that line.
func inBackward(n int, innermost string) *event.Stack {
	return eventtest.NewStack("site-packages/torch/autograd/graph.py:800 "+innermost, "site-packages/torch/autograd/__init__.py:350 backward",
		"site-packages/torch/_tensor.py:600 backward", fmt.Sprintf("train.py:%d step", n))
}

var nativeStack = eventtest.NewStack("/usr/lib/libtorch_cuda.so launch", "/usr/lib/libtorch_cpu.so torch::autograd::Engine::thread_main")

func (s *training) launch(kernel string) {
	s.CallWith(event.Call{Op: event.OpKernel, Kernel: kernel}, func() { s.Queue(eventtest.Kernel(kernel), time.Microsecond) })
}

// operator calls an operator that launches a kernel, with all stacks taken.
func (s *training) operator(at int, message string) {
	s.At(line(at), func() { s.In(message, func() { s.launch("forward") }) })
}

func (s *training) on(thread uint32, body func()) {
	outer := s.Thread
	s.Thread = thread
	s.At(nil, body)
	s.Thread = outer
}

// evaluate runs a node on autograd's thread.
func (s *training) evaluate(message string, body func()) {
	name, _, _ := strings.Cut(message, ",")
	s.on(helperThread, func() {
		s.In("autograd::engine::evaluate_function: "+name+", sizes = []", func() { s.In(message, body) })
	})
}

func (s *training) node(message, kernel string) { s.evaluate(message, func() { s.launch(kernel) }) }

func (s *training) backward(kernel string) { s.on(helperThread, func() { s.launch(kernel) }) }

func (s *training) fill() { s.launch("FillFunctor") }

func (s *training) seenAt(stack *event.Stack) { s.At(stack, func() { s.Sample(event.Sleeping) }) }

func (s *training) seenInBackward(at int) { s.seenAt(inBackward(at, "_engine_run_backward")) }

// want ends the script. Each expectation is written as "KERNEL=LINE OPERATOR".
func (s *training) want(t *testing.T, expectations ...string) {
	t.Helper()
	s.Flush()
	s.finish(t)
	for _, expected := range expectations {
		kernel, want, _ := strings.Cut(expected, "=")
		if s.kernels[kernel] != want {
			t.Errorf("%s has %q, not %q", kernel, s.kernels[kernel], want)
		}
	}
}

func TestABackwardKernelHasTheLastForwardCallOfItsNumber(t *testing.T) {
	s := newTraining()
	s.operator(1, "aten::addmm, seq = 5, op_id = 1") // needed no gradient
	s.At(line(2), func() {
		s.In("aten::linear, seq = 5, op_id = 2", func() { s.In("aten::addmm, seq = 5, op_id = 3", func() { s.launch("gemm") }) })
	})
	s.on(helperThread, func() {
		s.In("autograd::engine::evaluate_function: AddmmBackward0, op_id = 4", func() {
			s.In("AddmmBackward0, seq = 5, op_id = 5", func() {
				s.In("aten::mm, op_id = 6", func() { s.At(nativeStack, func() { s.launch("weight") }) })
			})
			s.In("aten::sum, op_id = 7", func() { s.launch("bias") })
		})
		s.launch("outside")
	})
	s.want(t, "gemm=2", "weight=2 aten::addmm", "bias=2 aten::addmm", "outside=0")
	for _, name := range []string{"autograd::engine::evaluate_function: AddmmBackward0", "AddmmBackward0", "aten::mm", "aten::sum"} {
		if s.ranges[name] != 2 {
			t.Errorf("%s has line %d", name, s.ranges[name])
		}
	}
}

func TestANodeThatNoOperatorMadeHasNoForwardCall(t *testing.T) {
	s := newTraining()
	s.operator(1, "aten::mul, seq = 5")
	s.node("torch::autograd::CppNode<Custom>, seq = 5", "custom")
	s.node("MulBackward0, seq = 6", "unseen")
	s.want(t, "custom=0", "unseen=0")
}

func TestAChangeOfAViewHasItsLine(t *testing.T) {
	s := newTraining()
	s.operator(1, "aten::mul_, seq = 5")
	s.evaluate("torch::autograd::CopySlices, seq = 6", func() {
		s.launch("copy")
		s.In("MulBackward0, seq = 5", func() { s.launch("mul") })
	})
	s.operator(2, "aten::add_, seq = 7")
	s.evaluate("torch::autograd::CopySlices, seq = 9", func() { s.In("AddBackward0, seq = 7", func() { s.launch("add") }) })
	s.want(t, "copy=1 aten::mul_", "mul=1 aten::mul_", "add=2 aten::add_")
}

func TestThreadsWithTheSameNumbersAreNotConfused(t *testing.T) {
	s := newTraining()
	for thread, operators := range [][]string{{"mul", "sin", "exp"}, {"mul", "cos", "exp"}} {
		s.on(uint32(thread+1), func() {
			s.operator(10+thread, fmt.Sprintf("aten::%s, seq = 0, seq_thread = %d", operators[0], thread+7))
			s.operator(20+thread, fmt.Sprintf("aten::%s, seq = 1", operators[1]))
			s.operator(30, fmt.Sprintf("aten::%s, seq = 2", operators[2]))
			s.Emit(&event.ThreadEnd{})
		})
	}
	s.node("MulBackward0, seq = 0, seq_thread = 7", "first")
	s.node("MulBackward0, seq = 0, seq_thread = 8", "second")
	s.node("MulBackward0, seq = 0", "either")
	s.node("SinBackward0, seq = 1", "named")
	s.node("ExpBackward0, seq = 2", "alike")
	s.want(t, "first=10 aten::mul", "second=11 aten::mul", "either=0", "named=20 aten::sin", "alike=30 aten::exp")
}

func TestARecomputationKeepsItsOwnLines(t *testing.T) {
	s := newTraining()
	s.operator(1, "aten::mul, seq = 5, seq_thread = 1")
	s.operator(2, "CheckpointFunction, seq = 6, seq_thread = 1")
	s.evaluate("CheckpointFunctionBackward, seq = 6, seq_thread = 1", func() {
		s.At(line(3), func() { s.In("aten::mul, seq = 5, seq_thread = 2", func() { s.launch("again") }) })
		s.At(inBackward(4, "_engine_run_backward"), func() {
			s.In("autograd::engine::evaluate_function: MulBackward0, sizes = []", func() {
				s.In("MulBackward0, seq = 5, seq_thread = 2", func() { s.launch("inner") })
			})
		})
		s.launch("rest")
	})
	s.node("MulBackward0, seq = 5, seq_thread = 1", "outer")
	s.want(t, "again=3", "inner=3 aten::mul", "rest=2 CheckpointFunction", "outer=1 aten::mul")
}

func TestADoubleBackwardHasTheFirstForwardLine(t *testing.T) {
	s := newTraining()
	s.operator(1, "aten::sin, seq = 5, seq_thread = 1")
	s.evaluate("SinBackward0, seq = 5, seq_thread = 1", func() { s.In("aten::cos, seq = 0, seq_thread = 2", func() { s.launch("once") }) })
	s.node("CosBackward0, seq = 0, seq_thread = 2", "twice")
	s.want(t, "once=1 aten::sin", "twice=1 aten::cos")
}

func TestACapturedBackwardKernelHasItsForwardLine(t *testing.T) {
	s := newTraining()
	s.Emit(&event.Graph{Change: event.GraphCreated, ID: 1})
	s.operator(1, "CompiledFunction, seq = 5")
	node := eventtest.Node("replayed", 1, 0)
	s.evaluate("CompiledFunctionBackward, seq = 5", func() {
		s.CallWith(event.Call{Op: event.OpKernel, Capturing: true}, func() {
			s.Emit(&event.Graph{Change: event.GraphNodeAdded, ID: 1, Node: node.Node})
		})
	})
	s.At(line(9), func() { s.Call(event.OpGraph, func() { s.Queue(node, time.Microsecond) }) })
	s.want(t, "replayed=1")
}

func TestByDefaultABackwardKernelSharesItsForwardLaunchsChance(t *testing.T) {
	s := newTraining()
	s.In("aten::sin, seq = 1", func() { s.ByChanceAt(line(1), func() { s.launch("forward") }) })
	s.In("aten::sin, seq = 2", func() { s.At(line(2), func() { s.launch("forward") }) })
	s.In("aten::sin, seq = 3", func() {
		s.launch("forward")
		s.ByChanceAt(line(3), func() { s.launch("forward") })
	})
	s.In("aten::slice, seq = 4", func() {})
	s.In("aten::mul, seq = 5", func() { s.At(line(5), func() { s.launch("forward") }) })
	s.fill()
	s.seenInBackward(9)
	s.evaluate("MulBackward0, seq = 5", func() { s.In("aten::exp, seq = 0", func() { s.launch("recomputed") }) })
	s.node("SliceBackward0, seq = 4", "view")
	s.evaluate("SinBackward0, seq = 3", func() { s.ByChanceAt(nativeStack, func() { s.launch("none") }) })
	s.node("SinBackward0, seq = 2", "first")
	s.node("SinBackward0, seq = 1", "chance")
	s.node("torch::autograd::AccumulateGrad, sizes = []", "accumulate")
	s.want(t, "chance=~1 aten::sin", "first=2 aten::sin", "none=0 aten::sin", "view=9", "recomputed=9", "accumulate=9")
}

func TestForwardCallsAreBounded(t *testing.T) {
	s := newTraining()
	for i := range 3 * maxForwardCalls {
		s.Thread = uint32(100 + i/1000)
		s.At(line(1), func() { s.In(fmt.Sprint("aten::sin, seq = ", i), func() {}) })
	}
	f := &s.correlator.processes[1].forwardCalls
	if len(f.recent)+len(f.older) > 2*maxForwardCalls || len(f.threads) > maxForwardThreads {
		t.Errorf("%d calls of %d threads are kept", len(f.recent)+len(f.older), len(f.threads))
	}
	s.node("SinBackward0, seq = 0", "old")
	s.node(fmt.Sprint("SinBackward0, seq = ", 3*maxForwardCalls-60_000), "recent")
	s.want(t, "old=0", "recent=1 aten::sin")
}

func TestWithoutOperatorsABackwardPassHasItsCallersLine(t *testing.T) {
	for name, c := range map[string]struct {
		play func(s *training)
		want string
	}{
		"a sample speaks for the whole pass": {func(s *training) {
			s.fill()
			s.on(helperThread, func() { s.ByChanceAt(nativeStack, func() { s.launch("a") }) })
			s.seenInBackward(7)
			s.backward("b")
			s.launch("optimizer")
			s.backward("c")
		}, "a=7 b=7 c=0"},
		"the fill's stack needs no sample": {func(s *training) {
			s.At(inBackward(7, "_make_grads"), s.fill)
			s.backward("a")
			s.on(helperThread, func() { s.ByChanceAt(line(3), func() { s.launch("hook") }) })
		}, "a=7 hook=3"},
		"a short pass takes no other's line": {func(s *training) {
			s.fill()
			s.backward("a")
			s.fill()
			s.backward("b")
			s.seenInBackward(8)
		}, "a=0 b=8"},
		"without a fill only the time between samples is certain": {func(s *training) {
			s.launch("gemm")
			s.backward("a")
			s.seenInBackward(7)
			s.backward("b")
			s.seenInBackward(7)
			s.backward("c")
			s.seenAt(line(9))
		}, "a=0 b=7 c=0"},
		"a second pass takes the line back, and ends the trust in fills": {func(s *training) {
			s.fill()
			s.backward("a")
			s.seenInBackward(7)
			s.backward("b")
			s.seenInBackward(8)
			s.backward("c")
			s.fill()
			s.backward("d")
			s.seenInBackward(7)
		}, "a=7 b=0 c=0 d=0"},
		"two threads in passes of their own": {func(s *training) {
			s.fill()
			s.on(2, s.fill)
			s.seenInBackward(7)
			s.backward("a")
			s.on(2, func() { s.seenInBackward(8) })
			s.backward("b")
			s.seenInBackward(7)
			s.on(2, s.Sync)
			s.backward("c")
		}, "a=0 b=0 c=7"},
		"a pause hides the next pass's beginning": {func(s *training) {
			s.fill()
			s.seenInBackward(7)
			s.Emit(&event.Switch{}, &event.Switch{On: true})
			s.backward("a")
		}, "a=0"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newTraining()
			c.play(s)
			s.want(t, strings.Fields(c.want)...)
		})
	}
}
