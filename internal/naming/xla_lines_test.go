package naming

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func xlaPayloads(name, common, tree string) (module, thunk string) {
	m, _ := json.Marshal(map[string]any{"Name": name, "Unique ID": 3, "Common source locations": common})
	t, _ := json.Marshal(map[string]any{"Source locations": tree, "HLO": "- /app/hlo.py:1:1[text]"})
	return string(m), string(t)
}

func TestXLAStackHasTheLinesThatAreCertain(t *testing.T) {
	const caller = "\n/app/a b.py:30:4[<module>]\n"
	for _, c := range []struct{ why, module, common, tree, want string }{
		{"one line", "jit_step", caller, "\n- /app/a b.py:9:1[step]\n-- /x/site-packages/l.py:5:2[f.<locals>.g] jit(f)/slice[a=1]\n", "f.<locals>.g:5 step:9*"},
		{"columns of one line", "jit_step", caller, "\n- /a.py:9:1[step] add\n- /a.py:9:7[step] mul\n", "step:9*"},
		{"a fusion", "jit_step", caller, "\n- /a.py:9:1[step]\n-- /a.py:3:1[f]\n--- /a.py:1:1[g] add\n-- /a.py:4:1[f]\n--- /a.py:1:1[g] add\n", "step:9*"},
		{"a fusion with nothing in common", "jit_step", caller, "\n- /a.py:9:1[step] add\n- /a.py:10:1[step] mul\n", ""},
		{"common frames inside the function", "jit__lambda_", caller + "/a.py:9:1[f.&lt;locals&gt;.&lt;lambda&gt;]\n", "\n- /a.py:2:1[g] add\n", "g:2* f.<locals>.<lambda>:9*"},
		{"only the first caller of a built-in", "jit_add", caller, "", ""},
		{"a library's function", "jit_update", caller, "\n- /x/site-packages/l.py:5:2[update] add\n", ""},
		{"a tree that was cut", "jit_step", caller, "\n- /a.py:9:1[step]\n-- /a.py:1…", "step:9*"},
		{"a notebook", "jit_step", "", "\n- <ipython-input-3-ab>:2[step] add\n", "step:2*"},
	} {
		var frames []string
		if stack := XLAStack(xlaPayloads(c.module, c.common, c.tree)); stack != nil {
			for _, f := range stack.Frames {
				frames = append(frames, fmt.Sprintf("%s:%d%s", f.Function, f.Line, map[bool]string{true: "*"}[f.Own]))
			}
		}
		if got := strings.Join(frames, " "); got != c.want {
			t.Errorf("%s gives %q, not %q", c.why, got, c.want)
		}
	}
}

func FuzzXLAStack(f *testing.F) {
	f.Add("jit_f", "/a.py:1:1[f]\n", "- /a.py:9:1[g]\n--- /a.py:3:1[h] add\n- /a.py:99999999999[g]\n")
	f.Fuzz(func(t *testing.T, name, common, tree string) {
		XLAStack(common, tree)
		if stack := XLAStack(xlaPayloads(name, common, tree)); stack != nil && stack.Site() == nil {
			t.Errorf("%v has no site", stack)
		}
	})
}
