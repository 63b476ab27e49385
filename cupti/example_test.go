package cupti_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"

	"github.com/gpuspan/gpuspan/cupti"
	"github.com/gpuspan/gpuspan/nvtx"
)

// Print the kernels that a command runs.
func ExampleListener_Environ() {
	listener, err := cupti.Listen()
	if err != nil {
		log.Fatal(err)
	}
	cmd := exec.Command("python", "train.py")
	if cmd.Env, err = listener.Environ(os.Environ()); err != nil {
		log.Fatal(err)
	}

	ctx, stop := context.WithCancel(context.Background())
	go func() {
		defer stop()
		if err := cmd.Run(); err != nil {
			log.Print(err)
		}
	}()
	listener.Run(ctx, func(event cupti.Event) {
		if w, ok := event.(*cupti.Work); ok && w.Op == cupti.OpKernel {
			fmt.Println(w.Kernel.Name, w.End-w.Start, "ns")
		}
	})
}

func ExampleListener_TraceSelf() {
	listener, err := cupti.Listen(cupti.WithoutGPU())
	if err == nil {
		err = listener.TraceSelf()
	}
	if err != nil {
		log.Fatal(err)
	}

	nvtx.Push("step")
	nvtx.Mark("loaded")
	nvtx.Pop()

	ctx, stop := context.WithCancel(context.Background())
	stop() // Run delivers what there is, and returns
	listener.Run(ctx, func(event cupti.Event) {
		switch e := event.(type) {
		case *cupti.Push:
			fmt.Println("push", e.Message)
		case *cupti.Mark:
			fmt.Println("mark", e.Message)
		case *cupti.Pop:
			fmt.Println("pop")
		}
	})
	// Output:
	// push step
	// mark loaded
	// pop
}
