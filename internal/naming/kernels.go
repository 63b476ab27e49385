package naming

import (
	"cmp"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/gpuspan/gpuspan/internal/lazy"
)

// Kernel returns a kernel's short name, and its full one cut at 16 KiB.
func Kernel(mangled string) (short, full string) {
	limit := demangle.MaxLength(14)
	full, err := demangle.ToString(mangled, limit)
	if err != nil { // extern "C", PTX or Triton
		mangled = cmp.Or(mangled, unnamed)
		return mangled, mangled
	}
	full = withoutABITags(full)
	qualified := withoutABITags(demangle.Filter(mangled, demangle.NoParams, demangle.NoTemplateParams, limit))
	scope, short := cutLast(qualified)

	// Some kernels are only a frame around the operation that they are given.
	arguments, _ := strings.CutPrefix(withoutABITags(demangle.Filter(mangled, demangle.NoParams, limit)), qualified)
	switch family := pytorchFamily(short); {
	case family != "" && strings.Contains(full, "at::"):
		if operation := firstTelling(arguments); operation != "" {
			if strings.Contains(arguments, "PointwiseOp") { // addcmul is not mul
				operation = "pointwise_" + operation
			}
			short = tidy(operation) + " (" + family + ")"
		}
	case scope == "cutlass":
		short = cmp.Or(firstTelling(arguments), short)
	case vague().MatchString(short) && scope != "" && !strings.HasSuffix(scope, ")"):
		_, inner := cutLast(strings.TrimSuffix(strings.TrimSuffix(scope, "::impl"), "::detail"))
		short = inner + "::" + short
	}
	return cmp.Or(short, unnamed), full
}

// withoutABITags removes what only a linker needs. Numba's tags hold its flags, and a number that
// depends on the order of compiling.
func withoutABITags(name string) string {
	if !strings.Contains(name, "[abi:") {
		return name
	}
	return abiTag().ReplaceAllString(name, "")
}

func cutLast(qualified string) (scope, name string) {
	if i := strings.LastIndex(qualified, "::"); i >= 0 {
		return qualified[:i], qualified[i+len("::"):]
	}
	return "", qualified
}

func pytorchFamily(name string) string {
	switch {
	case strings.HasPrefix(name, "distribution_elementwise"):
		return "random"
	case strings.Contains(name, "elementwise_kernel"):
		return "elementwise"
	case name == "reduce_kernel":
		return "reduce"
	case name == "multi_tensor_apply_kernel":
		return "foreach"
	}
	return ""
}

var (
	abiTag     = lazy.Regexp(`\[abi:[^]]*\]`)
	vague      = lazy.Regexp(`^(?i:(global_?)?kernel\d?)$`)
	identifier = lazy.Regexp(`\b[A-Za-z_]\w*(::)?`)
	// Types of data, and templates that only pass an operation on.
	untelling = lazy.Regexp(`^(anonymous|namespace|true|false|bool|char|short|int|long|unsigned|signed|float|double|void|const|` +
		`complex|Half|BFloat16|Float\d_\w+|OpaqueType|gpu_\w+|[AB]?UnaryFunctor|BinaryFunctor|ReduceOp|func_wrapper_t|` +
		`\w*TensorList\w*Metadata|(Unary|Binary|Ternary|Pointwise)Op\w*Functor|enable_\w+)$`)
	boilerplate = lazy.Regexp(`CUDAFunctor(OnSelf|OnOther)?_|^launch_|CUDAKernelImpl|_?(Math)?[Ff]unctor$|Ops$|_cuda|_kernel|_impl|_out$`)
	wordStart   = lazy.Regexp(`([a-z\d])([A-Z])`)
)

// firstTelling returns the first name among template arguments that says what they are for.
func firstTelling(arguments string) string {
	for _, name := range identifier().FindAllString(arguments, 64) {
		if !strings.HasSuffix(name, "::") && !untelling().MatchString(name) {
			return name
		}
	}
	return ""
}

// tidy turns GeluBackwardCUDAKernelImpl into gelu_backward.
func tidy(operation string) string {
	bare := cmp.Or(strings.Trim(boilerplate().ReplaceAllString(operation, ""), "_"), operation)
	return strings.ToLower(wordStart().ReplaceAllString(bare, "${1}_$2"))
}
