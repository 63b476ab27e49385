package naming

import (
	"os"
	"regexp"
	"slices"
	"testing"
)

func TestFaultsAreThoseOfTheCaptureLibrary(t *testing.T) {
	header, err := os.ReadFile("../capture/core/cupti_abi.h")
	if err != nil {
		t.Fatal(err)
	}
	var want []string
	for _, list := range regexp.MustCompile(`#define GS_CUDA_\w*FAULTS\(X\)(?: \\\n.*\))+`).FindAll(header, -1) {
		for _, entry := range regexp.MustCompile(`X\((\w+), `).FindAllSubmatch(list, -1) {
			want = append(want, string(entry[1]))
		}
	}
	if !slices.Equal(faults, want) || !IsFault("CUDA_ERROR_ASSERT") || IsFault(OutOfMemory) {
		t.Errorf("got %q, want %q", faults, want)
	}
}
