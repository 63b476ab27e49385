// From release 13.2 on, most of CUPTI's activity calls have a form that takes the subscriber first.
// The two forms cannot be mixed in one process, so each of these becomes the classic call.
#ifndef GS_GUEST_SCOPED_H
#define GS_GUEST_SCOPED_H

#include "interpose.h"

#pragma GCC visibility push(hidden)

// This list has no final NULL.
enum { GS_SCOPED_HOOKS = 13 };
extern const struct gs_redirect gs_scoped_hooks[GS_SCOPED_HOOKS];

#pragma GCC visibility pop
#endif
