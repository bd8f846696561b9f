/* An OpenCL layer. Launches hang while the file in HUNG_FILE exists, and builds lose the device
 * while LOST_IN_BUILDS is set. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static cl_icd_dispatch real, ours;

static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint dims, const size_t *offset,
                     const size_t *items, const size_t *group, cl_uint count, const cl_event *after,
                     cl_event *event) {
  if (getenv("HUNG_FILE") && access(getenv("HUNG_FILE"), F_OK) == 0)
    for (;;) pause();
  return real.clEnqueueNDRangeKernel(queue, kernel, dims, offset, items, group, count, after, event);
}

static cl_int lose_device() { return CL_DEVICE_NOT_AVAILABLE; }

cl_int clGetLayerInfo(cl_layer_info name, size_t size, void *value, size_t *size_returned) {
  if (name != CL_LAYER_API_VERSION) return CL_INVALID_VALUE;
  if (value) *(cl_layer_api_version *)value = CL_LAYER_API_VERSION_100;
  if (size_returned) *size_returned = sizeof(cl_layer_api_version);
  return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint count, const cl_icd_dispatch *below, cl_uint *our_count,
                   const cl_icd_dispatch **table) {
  size_t most = sizeof real / sizeof(void *);
  *our_count = count < most ? count : most;
  memcpy(&real, below, *our_count * sizeof(void *));
  ours = real;
  ours.clEnqueueNDRangeKernel = launch;
  if (getenv("LOST_IN_BUILDS")) ours.clBuildProgram = (void *)lose_device;
  *table = &ours;
  return CL_SUCCESS;
}
