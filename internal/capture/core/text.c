#define _GNU_SOURCE
#include "text.h"

// wcstombs would follow the program's locale, which need not be UTF-8.
struct gs_text gs_wide_text(const wchar_t *s, char buffer[GS_MAX_MESSAGE]) {
  static const uint8_t lead[] = {0, 0x00, 0xC0, 0xE0, 0xF0};
  uint32_t n = 0;
  for (; s && *s; s++) {
    uint32_t c = (uint32_t)*s;
    if (c > 0x10FFFF || (c >= 0xD800 && c <= 0xDFFF))
      c = 0xFFFD;
    uint32_t width = 1 + (c >= 0x80) + (c >= 0x800) + (c >= 0x10000);
    if (n + width > GS_MAX_MESSAGE)
      return (struct gs_text){buffer, n, true};
    for (uint32_t i = width - 1; i > 0; i--, c >>= 6)
      buffer[n + i] = (char)(0x80 | (c & 0x3F));
    buffer[n] = (char)(lead[width] | c);
    n += width;
  }
  return (struct gs_text){buffer, n, false};
}
