// Redirects other libraries' calls into CUPTI and libc, by changing the loader's tables and no
// code. LD_PRELOAD would reach every descendant, and miss callers that use dlsym.
#ifndef GS_INTERPOSE_H
#define GS_INTERPOSE_H

#pragma GCC visibility push(hidden)

struct gs_redirect {
  const char *name; // NULL ends a list
  void *replacement;
};

// Makes those who call these functions of library, or look them up later, get the replacements.
// The list must stay valid for good.
void gs_interpose(void *library, const struct gs_redirect *hooks);

// Has the next gs_interpose also give the replacements to all but this library when they call these
// functions of libc. A lookup with dlsym still finds the original. The list must stay valid for
// good.
void gs_interpose_on_libc(const struct gs_redirect *hooks);

// Has another thread redirect the calls of objects that were loaded since the last call: those that
// call libc, and those that bring a CUPTI of their own. It does not wait for the loader. Only one
// thread may call it.
void gs_interpose_new_objects(void);

#pragma GCC visibility pop
#endif
