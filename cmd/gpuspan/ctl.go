package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/gpuspan/gpuspan/internal/control"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/output/text"
)

func newCtl(status *int) *cobra.Command {
	var all, asJSON bool
	var limit control.Limit
	ctl := &cobra.Command{
		Use:   "ctl status|pause|resume|dump [PID...]",
		Short: "See what a running job is doing, or pause and resume its tracing",
		Long: `See what a running job is doing, pause and resume its tracing, or save its last 30 s. The job itself runs on.

A PID is that of gpuspan run, or of any process under it. Without one, ctl means the job that it is
itself part of, or else your only job. status then shows all of yours.`,
		Example: `  gpuspan ctl status
  gpuspan ctl resume --for 10s 4242
  gpuspan ctl resume --steps 20 --all`,
		Args: noSuchCommand,
		RunE: func(*cobra.Command, []string) error {
			return errors.New("say what to do: gpuspan ctl status, pause, resume or dump")
		},
	}
	for command, short := range map[control.Command]string{
		control.Report: "Show each thread's open ranges and unfinished launches",
		control.Pause:  "Stop capturing ranges and GPU work",
		control.Dump:   "Save the last 30 s as a recording, and print its name",
		control.Resume: "Capture them again, until a pause or a limit",
	} {
		ctl.AddCommand(&cobra.Command{
			Use: string(command) + " [PID...]", Short: short, ValidArgsFunction: completeJobs,
			Example: fmt.Sprintf("  gpuspan ctl %[1]s\n  gpuspan ctl %[1]s --json 4242", command),
			RunE: func(_ *cobra.Command, pids []string) error {
				if command != control.Resume && limit != (control.Limit{}) {
					return fmt.Errorf("--for and --steps go with gpuspan ctl resume, not with %s", command)
				}
				jobs, err := chooseJobs(pids, all, command == control.Report)
				if err != nil {
					return err
				}
				return tell(jobs, command.With(limit), asJSON, status)
			},
		})
	}
	ctl.PersistentFlags().BoolVar(&all, "all", false, "every job of yours on this machine")
	ctl.PersistentFlags().BoolVar(&asJSON, "json", false, "print the jobs' status as JSON")
	ctl.PersistentFlags().Var((*optionalDuration)(&limit.For), "for", "with resume: pause again after this long")
	ctl.PersistentFlags().Var((*stepCount)(&limit.Steps), "steps", "with resume: pause again once each process has this many whole steps")
	return ctl
}

// An optionalDuration is a [duration] that has no default.
type optionalDuration duration

func (r *optionalDuration) Set(text string) error { return (*duration)(r).Set(strings.TrimSpace(text)) }
func (*optionalDuration) String() string          { return "" }
func (*optionalDuration) Type() string            { return "DURATION" }

// A stepCount is positive.
type stepCount uint64

func (s *stepCount) Set(text string) error {
	var n limit
	if n.Set(strings.TrimSpace(text)) != nil || n < 1 {
		return errors.New("give a whole number from 1 to 2,147,483,647")
	}
	*s = stepCount(n)
	return nil
}

func (*stepCount) String() string { return "" }
func (*stepCount) Type() string   { return "N" }

func chooseJobs(pids []string, all, harmless bool) ([]control.Job, error) {
	jobs, err := control.Jobs()
	if err != nil {
		return nil, err
	}
	if len(jobs) == 0 {
		return nil, errors.New("you have no job running under gpuspan; run ctl as the job's user, and in its container")
	}
	var known []string
	for _, job := range jobs {
		known = append(known, strconv.Itoa(job.PID))
	}
	var chosen []control.Job
	for _, text := range pids {
		pid, _ := strconv.Atoi(text)
		found := control.Around(jobs, pid)
		if found == nil {
			return nil, fmt.Errorf("%q is not the pid of a process under gpuspan; your jobs are %s", text, strings.Join(known, ", "))
		}
		chosen = append(chosen, found...)
	}
	if chosen == nil && !all {
		chosen = control.Around(jobs, os.Getpid())
	}
	switch {
	case chosen != nil:
		return chosen, nil
	case all || harmless || len(jobs) == 1:
		return jobs, nil
	}
	return nil, fmt.Errorf("you have several jobs; name one of %s, or pass --all", strings.Join(known, ", "))
}

func tell(jobs []control.Job, command control.Command, asJSON bool, exitStatus *int) error {
	// The jobs are asked side by side, so that they all switch at about the same time.
	statuses, errs := make([]control.Status, len(jobs)), make([]error, len(jobs))
	var asking sync.WaitGroup
	for i, job := range jobs {
		asking.Go(func() { statuses[i], errs[i] = job.Ask(command) })
	}
	asking.Wait()

	answers := []control.Status{}
	for i, s := range statuses {
		if command != control.Report && command != control.Dump && s.Delay() != "" {
			say("%s", s.Delay())
		}
		err := errs[i]
		switch {
		case err != nil:
			say("%v", err)
			*exitStatus = 1
		case asJSON:
			answers = append(answers, s)
		case command == control.Report:
			fmt.Print(&s)
		case command == control.Dump:
			fmt.Println(display.Printable(s.Dump))
		case !quiet:
			fmt.Println(s.Headline())
		}
	}
	if asJSON {
		return text.WriteJSON(os.Stdout, answers)
	}
	return nil
}
