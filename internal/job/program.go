package job

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpuspan/gpuspan/internal/lazy"
)

// A program's name is sent to the collector, but its arguments may hold secrets and must never be sent.
// So a word becomes the name only if the launcher's own syntax says that it is the script or module.
// At any doubt the search ends, and the launcher's name is used.

var (
	pythonName = lazy.Regexp(`^python[\d.]*t?$`)
	shellName  = lazy.Regexp(`^(ba|z|da)?sh$`)
	scriptName = lazy.Regexp(`^[\pL\pN_. +()-]+\.(py|sh|jl)$`)
	moduleName = lazy.Regexp(`^[\pL_][\pL\pN_.-]*$`)
	attached   = lazy.Regexp(`^-\pL\d+$`) // an option with its value, as in -n8
	number     = lazy.Regexp(`^\d+$`)
)

// ProgramOf returns the program name for a descendant with that executable. If the executable is an
// interpreter or a launcher, it is assumed to run the command's script.
func (s *Start) ProgramOf(executable string) string {
	if s.Program != s.Executable && isLauncher(executable) {
		return s.Program
	}
	return executable
}

// NamesOneProgram reports whether a [Start.Program] says which program ran. The name of an interpreter, a
// launcher or a wrapper does not: "python" is all that is known of python -c.
func NamesOneProgram(name string) bool {
	_, wraps := wrappers[name]
	return name != "" && !wraps && !isLauncher(name)
}

func isLauncher(name string) bool {
	_, known := syntaxes[name]
	return known || pythonName().MatchString(name) || shellName().MatchString(name)
}

// programName looks past interpreters and launchers to the script or module that they run.
func programName(argv []string) string {
	name := filepath.Base(argv[0])
	found := launchedBy(name, argv[1:])
	if found != "" {
		return found
	}
	return name
}

// launchedBy returns the script or module that a launcher runs, or "" if that is not certain.
func launchedBy(name string, args []string) string {
	s, known := syntaxes[name]
	switch {
	case known:
		return s.program(args)
	case pythonName().MatchString(name):
		return pythonProgram(args)
	case shellName().MatchString(name):
		return shellProgram(args)
	}
	return ""
}

// script returns the name of the first word's file, if that is a script.
func script(words []string) string {
	if len(words) == 0 || !scriptName().MatchString(filepath.Base(words[0])) {
		return ""
	}
	return filepath.Base(words[0])
}

// module is like script, for a Python module. It looks past torch.distributed's modules, which act as torchrun does.
func module(words []string) string {
	switch {
	case len(words) == 0 || !moduleName().MatchString(words[0]):
		return ""
	case strings.HasPrefix(words[0], "torch.distributed."):
		return launchedBy("torchrun", words[1:])
	}
	return words[0]
}

// command is like script for words that may also begin with another launcher.
func command(words []string) string {
	if len(words) == 0 {
		return ""
	}
	name := filepath.Base(words[0])
	wrapper, wraps := wrappers[name]
	switch {
	case isLauncher(name):
		return launchedBy(name, words[1:])
	case wraps:
		return wrapper.program(words[1:])
	}
	return script(words)
}

func pythonProgram(args []string) string {
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		option := args[0]
		args = args[1:]
		// Letters that take no value may stand before one that does, as in -um.
		switch rest := strings.TrimLeft(option[1:], "bBdEiIOPqRsSuvx"); {
		case option == "--":
			return script(args)
		case option == "-":
			return ""
		case rest == "":
		case rest == "m":
			return module(args)
		case rest[0] == 'm':
			return module(append([]string{rest[1:]}, args...))
		case rest == "W" || rest == "X":
			args = skip(args, 1)
		case rest[0] != 'W' && rest[0] != 'X':
			return ""
		}
	}
	return script(args)
}

func shellProgram(args []string) string {
	for len(args) > 0 && strings.IndexAny(args[0], "-+") == 0 {
		option := args[0]
		args = args[1:]
		switch rest := strings.TrimLeft(option[1:], "aefhilmnpuvxBCEHPT"); {
		case option == "--" || option == "-":
			return script(args)
		case rest == "" || listed("--login --norc --noprofile --posix --verbose", option):
		case rest == "o":
			args = skip(args, 1)
		default:
			return ""
		}
	}
	return script(args)
}

// program returns the script or module that a launcher with this syntax runs, or "" if that is not certain.
func (s syntax) program(args []string) string {
	name := command
	for len(args) > 0 {
		word := args[0]
		option, _, hasValue := strings.Cut(strings.ReplaceAll(word, "_", "-"), "=")
		switch isOption := strings.HasPrefix(word, "-"); {
		case word == s.subcommand && word != "":
			s.subcommand = ""
		case !isOption && s.subcommand != "", s.suppliesCode(option):
			return ""
		case word == "--" && s.subcommand == "":
			return name(skip(args, 1+s.operands))
		case !isOption && s.operands > 0: // no option follows the operands
			return name(skip(args, s.operands))
		case s.assigns && isOption && !listed(s.switches+" "+s.valued, option): // an unknown option of env may hide -S, which supplies a command
			return ""
		case !isOption && (!hasValue || !s.assigns):
			return name(args)
		case hasValue, listed(s.switches, option), attached().MatchString(option):
		case listed(s.module, option):
			name = module
		case listed(s.valued, option):
			args = skip(args, 1)
		case listed("-mca --mca -genv -env", option):
			args = skip(args, 2)
		// The option is unknown, so the next word may be its value or the program.
		case s.operands > 0:
			return ""
		case len(args) == 1:
		case number().MatchString(args[1]):
			args = args[1:]
		case !strings.HasPrefix(args[1], "-") && !isLauncher(filepath.Base(args[1])):
			return ""
		}
		args = skip(args, 1)
	}
	return ""
}

// suppliesCode reports whether option is one of s.code. It also recognises a short option with its value
// attached, and an abbreviated long option.
func (s syntax) suppliesCode(option string) bool {
	return slices.ContainsFunc(strings.Fields(s.code), func(code string) bool {
		return strings.HasPrefix(option, code) || len(option) > 2 && strings.HasPrefix(code, option)
	})
}

func listed(list, word string) bool { return slices.Contains(strings.Fields(list), word) }

func skip(words []string, n int) []string { return words[min(n, len(words)):] }
