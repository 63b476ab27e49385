package naming

import "testing"

func TestPatternsReplaceIDs(t *testing.T) {
	for name, want := range map[string]string{
		"request 550e8400-e29b-41d4-a716-446655440000 done": "request N done",
		"cmpl-4bf92f3577b34da6a3ce929d0e0e4736-0":           "cmpl-N-N",
		"buffer 0x7F3A":                     "buffer N",
		"e2e fc1 0x bf16 decade1 4bf92f35z": "e2e fc1 0x bf16 decade1 4bf92f35z",
	} {
		got := new(Patterns).Of(Label{Name: name})
		if got != want {
			t.Errorf("%s gives %s, want %s", name, got, want)
		}
	}
}
