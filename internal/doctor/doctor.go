// Package doctor checks that programs can be traced on this machine, by tracing a small one.
package doctor

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/store/spool"
	"github.com/gpuspan/gpuspan/internal/store/state"
)

// Config has the flags of run that the checks depend on.
type Config struct{ Endpoint, Protocol, CUPTI string }

// A Verdict is the outcome of a [Check].
type Verdict int

// The verdicts.
const (
	OK      Verdict = iota
	Warning         // gpuspan works, but not in every way
	Failed
	Skipped // because of an earlier failure, or by request
)

// A Check is one finding. A warning or a failure has a Fix.
type Check struct {
	Subject    string
	Verdict    Verdict
	Found, Fix string
}

// Examine reports each check as it is made. The program must call [ServeProbe] when its only
// argument is [ProbeCommand].
func Examine(ctx context.Context, c Config, report func(Check)) {
	works := checkCUDA(ctx, report)
	report(checkDeviceFiles("/dev"))
	checkTracing(ctx, c.CUPTI, works, report)
	checkCounters(c.CUPTI, works, report)
	report(checkState())
	report(checkCollector(ctx, c, report))
}

func checkState() Check {
	folder, err := state.Folder()
	if err == nil {
		err = canCreateIn(folder)
	}
	if err != nil {
		return Check{"storage", Warning, "recordings and undelivered spans cannot be kept: " + err.Error(), "set XDG_STATE_HOME to a folder that you can write to"}
	}
	spools, bytes := spool.In(folder)
	if spools > 0 {
		return Check{
			"storage", Warning, fmt.Sprintf("spans that were never sent take %s in %s", display.Bytes(bytes), display.Counted(uint64(spools), "spool")),
			fmt.Sprintf("send them with gpuspan export %s/*%s, or delete them", display.ShellWord(folder), spool.Ending),
		}
	}
	return Check{Subject: "storage", Found: "recordings and undelivered spans go to " + folder}
}

func canCreateIn(folder string) error {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(folder, ".doctor")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	defer f.Close()
	_, err = f.WriteString("room")
	return err
}

// failure makes a failed Check from one of gpuspan's error messages, which give their fix after the last
// semicolon. If the message has none, the argument otherwise is the fix.
func failure(subject, message, otherwise string) Check {
	i := strings.LastIndex(message, "; ")
	if i >= 0 {
		return Check{subject, Failed, message[:i], message[i+2:]}
	}
	return Check{subject, Failed, message, otherwise}
}
