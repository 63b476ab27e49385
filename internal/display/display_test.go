package display

import "testing"

func TestNumbersAndText(t *testing.T) {
	for _, c := range [][2]string{
		{Duration(999), "999 ns"}, {Duration(1234), "1.23 µs"}, {Duration(9_996), "10.0 µs"}, {Duration(999_600), "1.00 ms"},
		{Duration(7200e9), "7200 s"}, {Count(999), "999"}, {Count(1234567), "1,234,567"}, {Counted(1, "span"), "1 span"},
		{Printable("é\x1b[0m\u202e\u009b'"), `é\x1b[0m\u202e\u009b'`}, {ShellWord("a/b.gpuspan"), "a/b.gpuspan"},
		{ShellWord("a $(b)'"), `'a $(b)'\'''`}, {ShellWord("-x"), "./-x"}, {Duration(-1500), "-1.50 µs"}, {Bytes(1 << 30), "1 GiB"}, {Bytes(1536), "1.5 KiB"},
		{Bytes(1), "1 byte"}, {Bytes(2), "2 bytes"}, {Prefix("aéb", 2), "a"}, {Prefix("aéb", 3), "aé"}, {Agreeing(1, "is", "are"), "is"},
		{string(Quote("é</b>\x1b\u009b\U000e0001")), `"é\u003c/b\u003e\u001b\u009b\udb40\udc01"`},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
}
