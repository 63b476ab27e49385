package test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestPayloadSchemasAreDecoded(t *testing.T) {
	spans := trace(t, program(t, "payloads.c")).Succeeded(t).Spans
	sparse := map[string]any{".first": 1, ".third": 3}
	for name, want := range map[string]map[string]any{
		"every type": {
			".small": -5, ".large": "18446744073709551615", ".half": -2.5, ".brain": 3.0, ".4": 0.1, ".inner.x": 7, ".inner.y": 2.0,
			".text": "a\"b\uFFFD", ".list": []any{1, -2, 3}, ".op": "Invalid", ".unknown op": 9, ".bits": "read|run",
			".address": "0xbeef", ".registered": "registered", ".wide": "😀", ".nan": "NaN",
		},
		"named":     {".count": 2, ".values": []any{10, 20}, ".last": 31, ".last.start": 30, ".result": 1},
		"too short": {".count": 200},
		"no size":   sparse, "too long": sparse, "forked": sparse,
		"plain":   {"": 1},
		"no data": {}, "wild": {}, "other domain": {},
	} {
		got := map[string]any{}
		for key, value := range spans.One(t, name).Attrs {
			if field, ok := strings.CutPrefix(key, "nvtx.payload"); ok {
				got[field] = value
			}
		}
		diff := cmp.Diff(want, got)
		if diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
	spans.One(t, "too long").Want(t, map[string]any{"gpuspan.truncated": true})
}
