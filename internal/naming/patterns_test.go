package naming

import "testing"

func TestPatternsReplaceNumbersThatStandAlone(t *testing.T) {
	for name, want := range map[string]string{"step 12": "step N", "layers.3.fc1": "layers.N.fc1", "iter_5/10": "iter_N/N", "conv3x3": "conv3x3", "7": "N", "é1": "é1"} {
		got := new(Patterns).Of(Label{Name: name})
		if got != want {
			t.Errorf("%s gives %s, want %s", name, got, want)
		}
	}
}
