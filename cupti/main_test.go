package cupti_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"testing"

	"github.com/gpuspan/gpuspan/cupti"
	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/testkit"
)

// These tests run C programs under a Listener, and look at the events that it delivers.
// The tests of the whole binary use the same programs.
const programs = "../test/testdata/"

var work string

func TestMain(m *testing.M) {
	testkit.CleanEnvironment()
	work, _ = os.MkdirTemp("", "gpuspan-cupti-")
	defer os.RemoveAll(work)
	testkit.UseFolder(work)
	m.Run()
}

func program(t *testing.T, source string) string {
	t.Helper()
	return testkit.CompileOnce(t, work, programs+source)
}

// captured holds the events and the output of one command.
type captured struct {
	events []event.Event
	stdout string
}

// listenerFor returns a listener without a GPU, which the caller must close, and a command that reports to it.
func listenerFor(t testing.TB, options []cupti.Option, env, argv []string) (*cupti.Listener, *exec.Cmd) {
	t.Helper()
	listener, err := cupti.Listen(append([]cupti.Option{cupti.WithoutGPU()}, options...)...)
	if err != nil {
		t.Fatal(err)
	}
	cmd := testkit.Command(t, argv[0], argv[1:]...)
	if cmd.Env, err = listener.Environ(env); err != nil {
		listener.Close()
		t.Fatal(err)
	}
	return listener, cmd
}

// listenTo runs a command under a listener, and copies its events.
func listenTo(t *testing.T, prepare func(*cupti.Listener), argv ...string) (c captured) {
	t.Helper()
	listener, cmd := listenerFor(t, []cupti.Option{cupti.WithBufferSize(4 << 20)}, os.Environ(), argv)
	defer listener.Close()
	if prepare != nil {
		prepare(listener)
	}
	// The listener starts afterwards, so the buffer must hold everything.
	c.stdout = testkit.Run(t, cmd).Succeeded(t).Stdout
	ended, end := context.WithCancel(context.Background())
	end()
	listener.Run(ended, func(e event.Event) {
		kept := reflect.New(reflect.TypeOf(e).Elem())
		kept.Elem().Set(reflect.ValueOf(e).Elem())
		c.events = append(c.events, kept.Interface().(event.Event))
	})
	return c
}

func eventsOf[E event.Event](c captured) (found []E) {
	for _, e := range c.events {
		if typed, ok := e.(E); ok {
			found = append(found, typed)
		}
	}
	return found
}

// story describes the events that shape threads and ranges, in order. A push is written as name@depth( and
// a pop as ). The start and the end of a thread are < and >.
func (c captured) story() string {
	var words []string
	for _, e := range c.events {
		switch e := e.(type) {
		case *event.Push:
			words = append(words, fmt.Sprintf("%s@%d(", e.Message, e.Depth))
		case *event.Pop:
			words = append(words, ")")
		case *event.ThreadStart:
			words = append(words, "<")
		case *event.ThreadEnd:
			words = append(words, ">")
		case *event.DomainEnd:
			words = append(words, "destroyed")
		case *event.Loss:
			words = append(words, "lost")
		}
	}
	return strings.Join(words, " ")
}
