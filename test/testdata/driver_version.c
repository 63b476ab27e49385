// A stand-in for libcuda that only has a version. With -DSTUB it is like the toolkit's stub.
#ifdef STUB
int cuDriverGetVersion(int *version) { return 34; }
#else
int cuDriverGetVersion(int *version) { return !(*version = 13000); }
#endif

void cuStreamSynchronize(void) {}
void cuCtxSynchronize_v2(void) {}
