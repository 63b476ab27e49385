package naming

import (
	"slices"
	"testing"
)

func TestTemplateArgumentsAreThoseOfTheKernelItself(t *testing.T) {
	for _, c := range [][3]string{
		{"gather", "void gather<32>(float*, std::array<int, 2>)", "32"},
		{"run", "void box<int>::run<pair<a, b> >(int)", "pair<a, b>"},
		{"run", "void run<int>::run(int)", ""},
		{"plain", "plain(std::array<int, 2>)", ""},
		{"add (elementwise)", "void at::native::elementwise_kernel<128, add<float> >(int)", ""},
	} {
		got := TemplateArguments(c[0], c[1])
		if got != c[2] {
			t.Errorf("%s has %q", c[1], got)
		}
	}
}

func TestInstancesAreNamedForWhatDiffers(t *testing.T) {
	const long = "a_namespace::SomeVeryLongPolicyName<float, "
	for _, c := range [][2][]string{
		{{"32", "1"}, {"k<32>", "k<1>"}},
		{{"c10::Half, 4", "float, 4"}, {"k<Half, 4>", "k<float, 4>"}},
		{{long + "64, 8, true>", long + "128, 8, true>", long + "128, 8, false>"}, {"k<…64, true…>", "k<…128, true…>", "k<…128, false…>"}},
		{{"a::T", "b::T"}, {"k<T>", "k<T> #2"}},
	} {
		got := Instances("k", c[0])
		if !slices.Equal(got, c[1]) {
			t.Errorf("got %q, want %q", got, c[1])
		}
	}
}
