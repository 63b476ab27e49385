package supervise

import "github.com/gpuspan/gpuspan/internal/job"

// The supervisor and the pipeline exchange gob messages over a socket, in this order:
//
//  1. The supervisor sends a session.Config, and the pipeline replies with Env or Error.
//  2. The supervisor sends the command's PID, or Abort if the command could not start.
//  3. When the command ends, the supervisor sends its Exit. If the user then interrupts, it sends Abort.
//  4. While the pipeline finishes, it sends empty replies to show progress. Its last reply has Done.
type (
	request struct {
		PID   int
		Exit  job.Exit
		Abort bool
	}
	reply struct {
		Env       []string
		Error     string
		BadConfig bool
		Done      bool
	}
)
