// What dpctl 0.22 cannot do: compile SYCL C++ at run time, give the log of a failed
// OpenCL C build, and tell a kernel's parameter types or a device's OpenCL extensions.
#define CL_TARGET_OPENCL_VERSION 300
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <sycl/backend.hpp>
#include <sycl/kernel_bundle.hpp>
#include <sycl/queue.hpp>

#include <cxxabi.h>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "dpctl_capi.h"

namespace {

namespace ext = sycl::ext::oneapi::experimental;
using Strings = std::vector<std::string>;
constexpr auto opencl = sycl::backend::opencl;

Strings strings(PyObject *list) {
  Strings result;
  for (Py_ssize_t i = 0; i < PyList_Size(list); ++i) {
    const char *text = PyUnicode_AsUTF8(PyList_GetItem(list, i));
    if (!text) throw std::invalid_argument("expected a list of str");
    result.emplace_back(text);
  }
  return result;
}

void add_kernel(PyObject *kernels, const std::string &name, sycl::kernel kernel) {
  auto *wrapped = reinterpret_cast<PyObject *>(
      SyclKernel_Make(reinterpret_cast<DPCTLSyclKernelRef>(&kernel), name.c_str()));
  PyDict_SetItemString(kernels, name.c_str(), wrapped);
  Py_DECREF(wrapped);
}

void build_sycl(sycl::queue &queue, const char *source, const Strings &names,
                const Strings &options, PyObject *kernels) {
  auto text = ext::create_kernel_bundle_from_source(queue.get_context(),
                                                    ext::source_language::sycl, source);
  auto bundle = ext::build(text, {queue.get_device()},
                           ext::properties{ext::registered_names{names}, ext::build_options{options}});
  for (const auto &name : names)
    if (bundle.ext_oneapi_has_kernel(name)) add_kernel(kernels, name, bundle.ext_oneapi_get_kernel(name));
}

void build_opencl(sycl::queue &queue, const char *source, const Strings &names,
                  const Strings &options, PyObject *kernels) {
  if (queue.get_backend() != opencl) throw std::runtime_error("OpenCL C needs an OpenCL device");
  cl_device_id device = sycl::get_native<opencl>(queue.get_device());
  cl_context context = sycl::get_native<opencl>(queue.get_context());
  cl_program program = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
  std::string flags;
  for (const auto &option : options) flags += option + " ";
  if (cl_int code = clBuildProgram(program, 1, &device, flags.c_str(), nullptr, nullptr)) {
    size_t size = 0;
    clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, 0, nullptr, &size);
    std::string log(size, '\0');
    clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, size, log.data(), nullptr);
    clReleaseProgram(program);
    throw std::runtime_error("clBuildProgram returned " + std::to_string(code) + "\n" + log);
  }
  for (const auto &name : names)
    if (cl_kernel kernel = clCreateKernel(program, name.c_str(), nullptr)) {
      add_kernel(kernels, name, sycl::make_kernel<opencl>(kernel, queue.get_context()));
      clReleaseKernel(kernel);
    }
  clReleaseProgram(program);
}

template <auto Build> PyObject *build(PyObject *, PyObject *args) {
  PyObject *queue, *names, *options;
  const char *source;
  if (!PyArg_ParseTuple(args, "O!sO!O!", &PySyclQueueType, &queue, &source, &PyList_Type, &names,
                        &PyList_Type, &options))
    return nullptr;
  PyObject *kernels = PyDict_New();
  try {
    auto ref = SyclQueue_GetQueueRef(reinterpret_cast<PySyclQueueObject *>(queue));
    Build(*reinterpret_cast<sycl::queue *>(ref), source, strings(names), strings(options), kernels);
    return kernels;
  } catch (const std::exception &error) {
    Py_DECREF(kernels);
    return PyErr_Format(PyExc_RuntimeError, "%s", error.what());
  }
}

std::string opencl_signature(const sycl::kernel &kernel) {
  cl_kernel native = sycl::get_native<opencl>(kernel);
  std::string types;
  char name[1024];
  for (cl_uint i = 0;
       !clGetKernelArgInfo(native, i, CL_KERNEL_ARG_TYPE_NAME, sizeof name, name, nullptr); ++i)
    types += (i ? ", " : "") + std::string(name);
  clReleaseKernel(native);
  return "(" + types + ")";
}

// Text that ends in the parameter list. A SYCL kernel has one in its mangled name.
PyObject *signature(PyObject *, PyObject *args) {
  PyObject *wrapped;
  if (!PyArg_ParseTuple(args, "O!", &PySyclKernelType, &wrapped)) return nullptr;
  auto &kernel = *reinterpret_cast<sycl::kernel *>(
      SyclKernel_GetKernelRef(reinterpret_cast<PySyclKernelObject *>(wrapped)));
  std::string name = kernel.get_info<sycl::info::kernel::function_name>();
  std::unique_ptr<char, void (*)(void *)> plain(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
  if (plain && name.rfind("_Z", 0) == 0) return PyUnicode_FromString(plain.get());
  return PyUnicode_FromString(kernel.get_backend() == opencl ? opencl_signature(kernel).c_str() : "()");
}

PyObject *extensions(PyObject *, PyObject *args) {
  PyObject *wrapped;
  if (!PyArg_ParseTuple(args, "O!", &PySyclDeviceType, &wrapped)) return nullptr;
  auto &device = *reinterpret_cast<sycl::device *>(
      SyclDevice_GetDeviceRef(reinterpret_cast<PySyclDeviceObject *>(wrapped)));
  std::string names;
  if (device.get_backend() == opencl)
    for (const auto &name : device.get_info<sycl::info::device::extensions>()) names += name + " ";
  return PyUnicode_FromString(names.c_str());
}

PyMethodDef methods[] = {{"build_sycl", build<build_sycl>, METH_VARARGS, nullptr},
                         {"build_opencl", build<build_opencl>, METH_VARARGS, nullptr},
                         {"signature", signature, METH_VARARGS, nullptr},
                         {"extensions", extensions, METH_VARARGS, nullptr},
                         {}};
PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_bridge", nullptr, -1, methods};

} // namespace

PyMODINIT_FUNC PyInit__bridge() {
  import_dpctl();
  return PyErr_Occurred() ? nullptr : PyModule_Create(&definition);
}
