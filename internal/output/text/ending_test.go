package text

import (
	"testing"

	"github.com/gpuspan/gpuspan/internal/job"
)

func TestEndingsNameTheirSignal(t *testing.T) {
	for want, exit := range map[string]job.Exit{
		"":                                     {Known: true},
		"ended with status 3":                  {Known: true, Code: 3},
		"ended with status 255":                {Known: true, Code: 255},
		"was killed by SIGSEGV (status 139)":   {Known: true, Code: 139, Signal: 11},
		"was killed by signal 40 (status 168)": {Known: true, Code: 168, Signal: 40},
		"ended with status 134, which is how a shell reports SIGABRT": {Known: true, Code: 134},
	} {
		got := Ending(exit)
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
