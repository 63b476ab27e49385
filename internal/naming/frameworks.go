package naming

import (
	"cmp"
	"strings"
)

// This file parses the messages that frameworks write.

// PyTorch's emit_nvtx writes: aten::mm, seq = 4, op_id = 5, sizes = [[2, 3]], input_op_ids = [(0,-1)]
// The ranges of --operators have: aten::mm, seq = 4, seq_thread = 1, sizes = [[2, 3]]

// PyTorchDomain is the domain of the ranges that --operators makes.
const PyTorchDomain = "PyTorch"

var pytorchKeys = []string{"seq", "seq_thread", "op_id", "sizes", "input_op_ids"}

// pytorchSuffix returns where the next ", key = " begins, or -1.
func pytorchSuffix(message string) int {
	for at := 0; ; at += len(", ") {
		i := strings.Index(message[at:], ", ")
		if i < 0 {
			return -1
		}
		at += i
		for _, key := range pytorchKeys {
			if rest, ok := strings.CutPrefix(message[at+len(", "):], key); ok && strings.HasPrefix(rest, " = ") {
				return at
			}
		}
	}
}

func pytorchDetails(message string, yield func(Detail) bool) {
	for at := pytorchSuffix(message); at >= 0; {
		key, value, _ := strings.Cut(message[at+len(", "):], " = ")
		message = value
		at = pytorchSuffix(message)
		if at >= 0 {
			value = message[:at]
		}
		if !yield(Detail{"pytorch", key, value}) {
			return
		}
	}
}

// XLA writes: Thunk:#name=jit(f)/dot_general,hlo_op=gemm_fusion_dot#

// XLADomain is the NVTX domain of XLA's ranges.
const XLADomain = "TSL"

// IsCompilation reports whether a range's name is that of XLA compiling one whole function.
func IsCompilation(name string) bool { return strings.HasPrefix(name, "XlaCompile:") }

// IsExecution reports whether a range is XLA running one of the program's compiled functions.
func IsExecution(l Label) bool { return l.Source == Library && strings.HasPrefix(l.Name, "XlaModule:") }

func isXLA(message string) bool {
	return strings.HasSuffix(message, "#") && strings.Index(message[:len(message)-1], ":#") > 0
}

func xlaDetails(message string, yield func(Detail) bool) {
	_, list, _ := strings.Cut(message[:len(message)-1], ":#")
	for list != "" {
		key, rest, ok := strings.Cut(list, "=")
		if !ok {
			return
		}
		end := itemEnd(rest)
		if !yield(Detail{"xla", key, rest[:end]}) {
			return
		}
		list = rest[min(end+1, len(rest)):]
	}
}

// itemEnd returns the index of the first comma outside brackets, or len(s). It skips both commas
// in jit(f)/slice[start=(0, 1), end=2].
func itemEnd(s string) int {
	depth := 0
	for i := range len(s) {
		switch s[i] {
		case '(', '[', '{':
			depth++
		case ')', ']', '}':
			depth--
		case ',':
			if depth <= 0 {
				return i
			}
		}
	}
	return len(s)
}

// xlaLabel labels an XLA message by its head and the operation, module or pass that it concerns.
func xlaLabel(message string) Label {
	head, _, _ := strings.Cut(message, ":#")
	values := map[string]string{}
	xlaDetails(message, func(d Detail) bool {
		values[d.Key] = d.Value
		return true
	})
	label := Label{head, Library}
	subject := cmp.Or(values["hlo_op"], values["hlo_module"], values["name"], values["module"])
	if subject != "" {
		label.Name += ":" + subject
	}
	// A module without an id is a candidate that the compiler is timing.
	if strings.HasPrefix(head, "Xla") && (head != "XlaModule" || values["program_id"] == "") {
		label.Source = Compiler
	}
	return label
}

// The layer ranges of vLLM and SGLang are Python dicts:
// {'Module': 'model.layers.0', 'TrainableParams': {'weight': [4, 4]}, 'Inputs': [[1, 4]]}

const layerPrefix = "{'Module': '"

var layerKeys = map[string]string{"TrainableParams": "parameters", "StaticParams": "static_parameters", "Inputs": "inputs", "Outputs": "outputs"}

func layerDetails(message string, yield func(Detail) bool) {
	for rest := strings.TrimSuffix(message[1:], "}"); rest != ""; {
		end := itemEnd(rest)
		key, value, _ := strings.Cut(rest[:end], ": ")
		key = layerKeys[strings.Trim(key, " '")]
		if key != "" && !yield(Detail{"layer", key, value}) {
			return
		}
		rest = rest[min(end+1, len(rest)):]
	}
}

// SGLang's diffusion models write: transformer.blocks.0 in=[[1, 4]]

const shapesInfix = " in=["

func shapesDetails(message string, yield func(Detail) bool) {
	yield(Detail{"layer", "inputs", message[strings.Index(message, shapesInfix)+len(shapesInfix)-1:]})
}
