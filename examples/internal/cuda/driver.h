// The few calls of the CUDA driver that the examples need. Each returns a CUresult.
#include <stddef.h>
#include <stdint.h>

// Returns -1 if there is no driver.
int example_open(const char *ptx, const char *kernel);

// Makes the GPU's context current on this thread, which every call below needs.
int example_enter(void);

int example_alloc(uint64_t *address, size_t bytes);
int example_free(uint64_t address);
int example_upload(uint64_t to, const void *from, size_t bytes);
int example_download(void *to, uint64_t from, size_t bytes);
int example_add(uint64_t a, uint64_t b, uint64_t sum, uint32_t n);
