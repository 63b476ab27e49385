package session

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/gpuspan/gpuspan/exporter"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/store/spool"
	"github.com/gpuspan/gpuspan/internal/store/state"
)

// DefaultSpoolSize is the default of gpuspan run's.
const DefaultSpoolSize = 1 << 30

// spoolOptions names this run's spool in s.spool.
func (s *Session) spoolOptions() []exporter.Option {
	if s.config.SpoolSize <= 0 || strings.EqualFold(s.config.Endpoint, "none") {
		return nil
	}
	path, err := state.NewPath(s.start.Program, s.config.PID, spool.Ending)
	if err != nil {
		return nil // without a home, what is not delivered is counted as lost
	}
	s.spool = path
	return []exporter.Option{exporter.WithSpool(path, s.config.SpoolSize)}
}

// sendCommand returns the command that sends a spool where this run's spans were to go.
func (c *ExportConfig) sendCommand(folder string) string {
	command := "gpuspan export"
	endpoint, _, hasQuery := strings.Cut(c.Endpoint, "?")
	if hasQuery {
		endpoint += "?QUERY" // which may hold a secret, and is left for the user to fill in
	}
	if endpoint != "" {
		command += " --endpoint " + display.ShellWord(endpoint)
	}
	if c.Protocol != "" {
		command += " --protocol " + display.ShellWord(c.Protocol)
	}
	return command + " " + display.ShellWord(folder)
}

// SendSpool sends what a run could not, says how that went, and reports whether all was taken.
func (r *Replayer) SendSpool(ctx context.Context, folder string) (bool, error) {
	c, log := &r.config, r.log
	if strings.EqualFold(c.Endpoint, "none") || c.Names != (job.Names{}) {
		return false, errors.New("a spool holds finished spans, and can only be sent as it is; pass --endpoint URL and --protocol alone")
	}
	t := &troubles{log: log}
	e, err := exporter.New(ctx, exporter.WithEndpoint(c.Endpoint), exporter.WithProtocol(c.Protocol), exporter.WithErrorHandler(func(err error) {
		if errors.Is(err, exporter.ErrNotSpooled) {
			log.warn("%v", err) // it names a damaged file
		} else {
			t.handle(err)
		}
	}))
	if errors.Is(err, exporter.ErrNoCollector) {
		return false, fmt.Errorf("%w; start one, or name one with --endpoint", err)
	} else if err != nil {
		return false, err
	}
	t.collector = e
	if err := errors.Join(e.SendSpool(ctx, folder), e.Shutdown(ctx)); err != nil {
		return false, err
	}
	stats := e.Stats()
	left, lost := stats.Spooled.Spans, stats.Rejected.Spans+stats.Undelivered.Spans
	r.gaveUp = left > 0 && t.outOfReach.Load()
	if !c.Quiet {
		log.say("sent %s to %s", display.Counted(stats.Sent.Spans, "span"), e)
	}
	if left > 0 {
		log.say("NOT SENT: %s, still in %s", display.Counted(left, "span"), folder)
	}
	if lost > 0 {
		log.say("LOST: %s, rejected by the collector or damaged on disk", display.Counted(lost, "span"))
	}
	return left+lost == 0, nil
}
