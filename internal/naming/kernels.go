package naming

import (
	"cmp"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/gpuspan/gpuspan/internal/lazy"
)

// Kernel demangles a kernel's symbol. It returns a short name for display, and the full signature,
// truncated to 16 KiB.
func Kernel(mangled string) (short, full string) {
	limit := demangle.MaxLength(14)
	full, err := demangle.ToString(mangled, limit)
	if err != nil { // The names of extern "C", PTX and Triton kernels are not mangled.
		mangled = cmp.Or(mangled, unnamed)
		return mangled, mangled
	}
	full = withoutABITags(full)
	qualified := withoutABITags(demangle.Filter(mangled, demangle.NoParams, demangle.NoTemplateParams, limit))
	scope, short := cutLast(qualified)

	// Some kernels are generic wrappers, so they are named for the operation in their template arguments.
	arguments, _ := strings.CutPrefix(withoutABITags(demangle.Filter(mangled, demangle.NoParams, limit)), qualified)
	switch family := pytorchFamily(short); {
	case family != "" && strings.Contains(full, "at::"):
		operation := operationName(arguments)
		if operation == "" {
			break
		}
		if strings.Contains(arguments, "PointwiseOp") { // Without a prefix, addcmul would look like mul.
			operation = "pointwise_" + operation
		}
		short = snakeCase(operation) + " (" + family + ")"
	case scope == "cutlass":
		short = cmp.Or(operationName(arguments), short)
	case genericName().MatchString(short) && scope != "" && !strings.HasSuffix(scope, ")"):
		_, inner := cutLast(strings.TrimSuffix(strings.TrimSuffix(scope, "::impl"), "::detail"))
		short = inner + "::" + short
	}
	return cmp.Or(short, unnamed), full
}

// withoutABITags removes [abi:...] tags, which only a linker needs. Numba's tags hold its flags, and
// a number that depends on the order of compilation.
func withoutABITags(name string) string {
	if !strings.Contains(name, "[abi:") {
		return name
	}
	return abiTag().ReplaceAllString(name, "")
}

// cutLast splits a qualified name at its last "::".
func cutLast(qualified string) (scope, name string) {
	i := strings.LastIndex(qualified, "::")
	if i < 0 {
		return "", qualified
	}
	return qualified[:i], qualified[i+len("::"):]
}

// pytorchFamily returns which of PyTorch's generic wrappers a kernel is, or "" if it is none.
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
	abiTag      = lazy.Regexp(`\[abi:[^]]*\]`)
	genericName = lazy.Regexp(`^(?i:(global_?)?kernel\d?)$`)
	identifier  = lazy.Regexp(`\b[A-Za-z_]\w*(::)?`)
	// notAnOperation matches data types, and templates that only wrap an operation.
	notAnOperation = lazy.Regexp(`^(anonymous|namespace|true|false|bool|char|short|int|long|unsigned|signed|float|double|void|const|` +
		`complex|Half|BFloat16|Float\d_\w+|OpaqueType|gpu_\w+|[AB]?UnaryFunctor|BinaryFunctor|ReduceOp|func_wrapper_t|` +
		`\w*TensorList\w*Metadata|(Unary|Binary|Ternary|Pointwise)Op\w*Functor|enable_\w+)$`)
	boilerplate = lazy.Regexp(`CUDAFunctor(OnSelf|OnOther)?_|^launch_|CUDAKernelImpl|_?(Math)?[Ff]unctor$|Ops$|_cuda|_kernel|_impl|_out$`)
	wordStart   = lazy.Regexp(`([a-z\d])([A-Z])`)
)

// operationName returns the first name among template arguments that identifies an operation, or "".
func operationName(arguments string) string {
	for _, name := range identifier().FindAllString(arguments, 64) {
		if !strings.HasSuffix(name, "::") && !notAnOperation().MatchString(name) {
			return name
		}
	}
	return ""
}

// snakeCase turns GeluBackwardCUDAKernelImpl into gelu_backward.
func snakeCase(operation string) string {
	bare := cmp.Or(strings.Trim(boilerplate().ReplaceAllString(operation, ""), "_"), operation)
	return strings.ToLower(wordStart().ReplaceAllString(bare, "${1}_$2"))
}
