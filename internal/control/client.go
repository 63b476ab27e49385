package control

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Job is a running gpuspan.
type Job struct {
	PID   int
	name  string
	local bool // PID is of this namespace
}

// Jobs returns this user's running jobs, in the order of their pids.
func Jobs() ([]Job, error) {
	sockets, err := os.ReadFile("/proc/net/unix")
	if err != nil {
		return nil, fmt.Errorf("looking for jobs: %w", err)
	}
	var jobs []Job
	for _, match := range regexp.MustCompile(fmt.Sprintf(`%s%d-(\d+)-(\d+)-\w+`, namePrefix, os.Geteuid())).FindAllSubmatch(sockets, -1) {
		pid, _ := strconv.Atoi(string(match[2]))
		job := Job{pid, string(match[0]), string(match[1]) == strconv.FormatUint(pidNamespace(), 10)}
		if !slices.Contains(jobs, job) {
			jobs = append(jobs, job)
		}
	}
	slices.SortFunc(jobs, func(a, b Job) int { return a.PID - b.PID })
	return jobs, nil
}

// Around returns the innermost of jobs that the process is, or descends from.
func Around(jobs []Job, pid int) []Job {
	for pid > 0 {
		found := slices.DeleteFunc(slices.Clone(jobs), func(j Job) bool { return j.PID != pid || !j.local })
		if len(found) > 0 {
			return found
		}
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		var state string
		pid = 0
		_, _ = fmt.Sscan(string(stat[strings.LastIndexByte(string(stat), ')')+1:]), &state, &pid)
	}
	return nil
}

// Ask gives j a command, and waits for the answer for at most ten seconds.
func (j Job) Ask(command Command) (s Status, err error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: j.name})
	if err == nil {
		defer conn.Close()
		err = errors.Join(checkPeer(conn), conn.SetDeadline(time.Now().Add(patience)))
	}
	if err == nil {
		err = json.NewEncoder(conn).Encode(command)
	}
	if err == nil {
		err = json.NewDecoder(conn).Decode(&s)
	}
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return s, fmt.Errorf("job %d did not answer in %v; see whether its gpuspan-agent process is stopped", j.PID, patience)
	case err != nil:
		return s, fmt.Errorf("job %d cannot be reached, and may have ended: %w", j.PID, err)
	case s.Error != "":
		return s, fmt.Errorf("job %d: %s", j.PID, s.Error)
	}
	return s, nil
}
