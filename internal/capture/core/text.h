// The program's strings, measured and cut to length. The agent repairs invalid UTF-8.
#ifndef GS_TEXT_H
#define GS_TEXT_H

#include "layout.h"
#include <stdbool.h>
#include <string.h>
#include <wchar.h>

#pragma GCC visibility push(hidden)

struct gs_text {
  const char *bytes; // never NULL
  uint32_t length;
  bool cut;
};

static inline struct gs_text gs_counted_text(const char *s, size_t n, size_t limit) {
  if (!s)
    return (struct gs_text){"", 0, false};
  if (__builtin_expect(n <= limit, 1))
    return (struct gs_text){s, (uint32_t)n, false};
  // Leave out a character that the limit would split.
  for (n = limit; n > limit - 3 && (s[n] & 0xC0) == 0x80;)
    n--;
  return (struct gs_text){s, (uint32_t)n, true};
}

static inline struct gs_text gs_narrow_text(const char *s, size_t limit) {
  return gs_counted_text(s, s ? strnlen(s, limit + 1) : 0, limit);
}

// Knowing that a text is short, GCC would turn memcpy into `rep movs`, which costs more than all
// the rest of a range.
static inline void gs_copy_text(void *destination, struct gs_text text) {
  char *to = destination;
  size_t n = text.length;
  if (n >= 8 && n <= 16) {
    memcpy(to, text.bytes, 8);
    memcpy(to + n - 8, text.bytes + n - 8, 8);
  } else if (n) {
    __asm__("" : "+r"(n));
    memcpy(to, text.bytes, n);
  }
}

// Encodes s as UTF-8 in buffer.
struct gs_text gs_wide_text(const wchar_t *s, char buffer[GS_MAX_MESSAGE]);

#pragma GCC visibility pop
#endif
