// A stand-in for a libtorch that gpuspan cannot use. It has nothing but a version.
#if RELEASE
unsigned long aoti_torch_abi_version(void) { return (unsigned long)RELEASE << 48; }
#endif
