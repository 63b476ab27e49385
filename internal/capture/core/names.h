// Names that many records refer to: registered strings, kernels, domains and categories.
// They live in tables of their own, so a full buffer cannot lose them and a fork can copy them.
#ifndef GS_NAMES_H
#define GS_NAMES_H

#include "text.h"

#pragma GCC visibility push(hidden)

#define GS_MAX_DOMAINS 256 // the default one, which is number 0, included

// Each returns the string's id, or 0 if it is empty or the table is full. Programs that format
// their messages register strings without end, so those may not use the table's last quarter.
uint32_t gs_intern_message(struct gs_text text);
uint32_t gs_intern_name(struct gs_text text);

// Returns the id of an entry of length bytes in the stacks' part of the table. The caller fills it
// in, its length included. It returns 0 if that would leave fewer than spare bytes free.
uint32_t gs_reserve_for_stacks(uint32_t length, uint32_t spare);

// Returns the number of the domain with this name, and counts one more user of it. The number of a
// destroyed domain goes to another name only once all numbers have been used. It returns 0, the
// default domain, if the string table is full or every number is in use. *too_many says whether it
// was the latter.
uint32_t gs_open_domain(struct gs_text name, bool *too_many);

// Counts one user fewer. If that was the last, it destroys the domain and returns its name's id.
uint32_t gs_close_domain(uint32_t domain);

union gs_domain {
  struct {
    uint32_t name;
    uint16_t generation; // changes when the domain is destroyed, and when its number is reused
    uint16_t users;      // stays at its maximum once it gets there
  };
  uint64_t all;
};

extern union gs_domain gs_domains[GS_MAX_DOMAINS];

static inline union gs_domain gs_domain(uint32_t domain) {
  return (union gs_domain){.all = __atomic_load_n(&gs_domains[domain].all, __ATOMIC_ACQUIRE)};
}

static inline uint32_t gs_domain_name(uint32_t domain) {
  return __atomic_load_n(&gs_domains[domain].name, __ATOMIC_RELAXED);
}

static inline uint16_t gs_domain_generation(uint32_t domain) {
  return __atomic_load_n(&gs_domains[domain].generation, __ATOMIC_RELAXED);
}

// Returns the string with this id, which has no final NUL. It is empty if there is no such string.
struct gs_text gs_interned(uint64_t id);

void gs_name_category(uint32_t domain, uint32_t number, struct gs_text name);

// Copies what was named before the fork, whose handles the child still holds.
void gs_copy_names(struct gs_header *child, const struct gs_header *parent);

#pragma GCC visibility pop
#endif
