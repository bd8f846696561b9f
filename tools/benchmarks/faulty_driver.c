/* Preloaded into a test, this spoils the OpenCL call that SYCL_FAULT names.
 * "skip NAME" makes the call do nothing and report success; "fail NAME" makes it report an error. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

static int is_asked(const char *fault) {
  const char *asked = getenv("SYCL_FAULT");
  return asked && strcmp(asked, fault) == 0;
}

/* On x86-64, ten integer parameters pass on the arguments of any of these functions. */
#define SPOIL(name)                                                                             \
  long name(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j) {   \
    if (is_asked("skip " #name)) return 0;                                                      \
    if (is_asked("fail " #name)) return -5;                                                     \
    long (*real)() = dlsym(dlopen("libOpenCL.so.1", RTLD_LAZY), #name);                         \
    return real(a, b, c, d, e, f, g, h, i, j);                                                  \
  }

SPOIL(clEnqueueNDRangeKernel)
SPOIL(clSetKernelArg)
SPOIL(clBuildProgram)
SPOIL(clEnqueueReadBuffer)
SPOIL(clEnqueueWriteBuffer)
SPOIL(clEnqueueCopyBuffer)
SPOIL(clEnqueueFillBuffer)
SPOIL(clEnqueueUnmapMemObject)
SPOIL(clWaitForEvents)
SPOIL(clFinish)
SPOIL(clGetEventInfo)
SPOIL(clGetKernelWorkGroupInfo)
SPOIL(clSetKernelExecInfo)
