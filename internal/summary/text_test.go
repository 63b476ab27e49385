package summary

import "testing"

func TestNumbersAndText(t *testing.T) {
	for _, c := range [][2]string{
		{duration(999), "999 ns"}, {duration(1234), "1.23 µs"}, {duration(9_996), "10.0 µs"}, {duration(999_600), "1.00 ms"},
		{duration(7200e9), "7200 s"}, {count(999), "999"}, {count(1234567), "1,234,567"}, {counted(1, "span"), "1 span"},
		{Printable("é\x1b[0m\u202e\u009b'"), `é\x1b[0m\u202e\u009b'`}, {shellWord("a/b.gpuspan"), "a/b.gpuspan"},
		{shellWord("a $(b)'"), `'a $(b)'\'''`}, {shellWord("-x"), "./-x"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
}
