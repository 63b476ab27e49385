// These functions start processes and handle signals in ways that the Go runtime cannot.
#ifndef GS_SPAWN_H
#define GS_SPAWN_H

// The argument with which the supervisor runs its own executable.
#define GS_PIPELINE_COMMAND "__pipeline"

// Replaces this process with argv, found on PATH as a shell would, with the signal dispositions,
// signal mask, limit of open files and closed standard descriptors that this process began with.
// Returns an errno value if that fails.
int gs_exec(char **argv, char **envp);

// Calls gs_exec in a child process, which is killed when the calling thread dies. Returns the
// child's pid, or an errno value negated.
int gs_spawn(char **argv, char **envp);

// Starts a process that blocks all signals. It reads messages of two bytes from socket: a tag and a
// signal. It answers each with the tag and whether that signal is pending or arrives within 10 ms,
// and clears the signal. It exits when the socket is closed.
void gs_spawn_witness(int socket);

// Writes two 32-bit numbers to fd for each signal: the signal, and the pid that sent it or 0.
// Go's os/signal tells no sender, and misses SIGPROF and SIGRTMIN. SIGURG and the signals of
// faults stay with the Go runtime.
void gs_catch_signals(int fd);

// Raises a signal with its default action, past the Go runtime's handler and without a core dump.
void gs_raise_default(int signal);

#endif
