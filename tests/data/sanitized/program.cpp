// An OpenCL program that runs the kernels of lucky.cl, each as a case of GoogleTest.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <gtest/gtest.h>

static void run(const char *name) {
  cl_platform_id platform;
  cl_device_id device;
  ASSERT_EQ(clGetPlatformIDs(1, &platform, nullptr), 0);
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr);
  cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, nullptr);
  const char *source = "#include \"" KERNELS "\"";
  cl_program program = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
  ASSERT_EQ(clBuildProgram(program, 0, nullptr, "", nullptr, nullptr), 0);
  cl_kernel kernel = clCreateKernel(program, name, nullptr);
  size_t items = 8;
  for (int i = 0; i < 2; ++i) {
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, 4 * items, nullptr, nullptr);
    clSetKernelArg(kernel, i, sizeof buffer, &buffer);
  }
  clSetKernelArg(kernel, 2, 4 * items, nullptr);
  ASSERT_EQ(clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &items, &items, 0, nullptr, nullptr), 0);
  clFinish(queue);
}

TEST(Lucky, read_past_the_end) { run("read_past_the_end"); }
TEST(Lucky, race) { run("race"), run("sound"); } // the second context must not erase the finding
TEST(Lucky, sound) { run("sound"); }
