#include "native.h"

void gs_native_init(void) {}
void gs_write_native_stack(struct gs_thread *t, uint8_t flags) { (void)t, (void)flags; }
