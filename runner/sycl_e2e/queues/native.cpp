// The SYCL calls that every queue needs, as C functions for native.py. They are compiled into the
// bridge for dpctl's runtime, and by the user's compiler for its own.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>

#include <sycl/backend.hpp>
#include <sycl/ext/oneapi/experimental/raw_kernel_arg.hpp>
#include <sycl/ext/oneapi/experimental/work_group_memory.hpp>
#include <sycl/ext/oneapi/matrix/query-types.hpp>
#include <sycl/kernel_bundle.hpp>
#include <sycl/properties/queue_properties.hpp>
#include <sycl/queue.hpp>
#include <sycl/usm.hpp>

#include <cxxabi.h>
#include <dlfcn.h>
#include <map>
#include <memory>
#include <set>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

// From the loader that the runtime has opened. Linking one in could give the process two.
#define CL(function) \
  reinterpret_cast<decltype(&function)>(dlsym(dlopen("libOpenCL.so.1", RTLD_LAZY | RTLD_NOLOAD), #function))

namespace {

namespace syclex = sycl::ext::oneapi::experimental;
namespace info = sycl::info::device;
constexpr auto opencl = sycl::backend::opencl;

std::string text; // the answer of the last call, or its error

template <class Body> int guarded(Body body) {
  try {
    body();
    return 0;
  } catch (const std::exception &error) {
    text = error.what();
    return 1;
  }
}

const char *backend_name(sycl::backend backend) {
  switch (backend) {
  case opencl: return "opencl";
  case sycl::backend::ext_oneapi_level_zero: return "level_zero";
  case sycl::backend::ext_oneapi_cuda: return "cuda";
  case sycl::backend::ext_oneapi_hip: return "hip";
  case sycl::backend::ext_oneapi_native_cpu: return "native_cpu";
  default: return "unknown";
  }
}

void list_aspects(const sycl::device &device, std::ostream &out) {
#define ASPECT_AS(name, word) guarded([&] { out << (device.has(sycl::aspect::name) ? word " " : ""); })
#define ASPECT(name) ASPECT_AS(name, #name)
  ASPECT(accelerator), ASPECT(atomic64), ASPECT(cpu), ASPECT(custom), ASPECT(emulated);
  ASPECT(fp16), ASPECT(fp64), ASPECT(gpu), ASPECT(host_debuggable), ASPECT(image);
  ASPECT(online_compiler), ASPECT(online_linker), ASPECT(queue_profiling);
  ASPECT(usm_atomic_host_allocations), ASPECT(usm_atomic_shared_allocations);
  ASPECT(usm_device_allocations), ASPECT(usm_host_allocations), ASPECT(usm_shared_allocations);
  ASPECT(usm_system_allocations);
  ASPECT_AS(ext_oneapi_is_component, "is_component"), ASPECT_AS(ext_oneapi_is_composite, "is_composite");
#if __has_include(<sycl/ext/oneapi/experimental/fragment.hpp>)
  ASPECT(ext_oneapi_chunk), ASPECT(ext_oneapi_fragment), ASPECT(ext_oneapi_tangle);
#else // a test requires the newer names, whichever release it runs on
  ASPECT_AS(ext_oneapi_fixed_size_group, "ext_oneapi_chunk"), ASPECT_AS(ext_oneapi_tangle_group, "ext_oneapi_tangle");
  ASPECT_AS(ext_oneapi_ballot_group, "ext_oneapi_fragment");
#endif
}

// The factors that joint_matrix takes, as in matrix-fp16-16x16x16.
void list_matrices(const sycl::device &device, std::ostream &out) {
  using Type = syclex::matrix::matrix_type;
  const std::map<Type, std::string> names{
      {Type::fp16, "fp16"}, {Type::bf16, "bf16"}, {Type::tf32, "tf32"}, {Type::sint8, "sint8"}};
  std::set<std::string> found;
  guarded([&] {
    for (const auto &one : device.get_info<syclex::info::device::matrix_combinations>())
      if (names.count(one.atype) && one.msize)
        found.insert(names.at(one.atype) + '-' + std::to_string(one.msize) + 'x' + std::to_string(one.nsize) + 'x' +
                     std::to_string(one.ksize));
  });
  for (const auto &name : found) out << "matrix-" << name << ' ';
}

const char *name_of(sycl::memory_order order) {
  switch (order) {
  case sycl::memory_order::relaxed: return "relaxed";
  case sycl::memory_order::acquire: return "acquire";
  case sycl::memory_order::release: return "release";
  case sycl::memory_order::acq_rel: return "acq_rel";
  default: return "seq_cst";
  }
}

const char *name_of(sycl::memory_scope scope) {
  const char *names[] = {"work_item", "sub_group", "work_group", "device", "system"};
  return names[int(scope)];
}

template <class Query> void list_all(const sycl::device &device, const char *prefix, std::ostream &out) {
  guarded([&] {
    for (auto value : device.get_info<Query>()) out << prefix << name_of(value) << ' ';
  });
}

// Its extensions, and the optional parts of OpenCL C that it has.
void list_opencl(cl_device_id device, std::ostream &out) {
  size_t size = 0;
  CL(clGetDeviceInfo)(device, CL_DEVICE_EXTENSIONS, 0, nullptr, &size);
  std::string extensions(size, '\0');
  CL(clGetDeviceInfo)(device, CL_DEVICE_EXTENSIONS, size, extensions.data(), nullptr);
  out << extensions.c_str();
  if (CL(clGetDeviceInfo)(device, CL_DEVICE_OPENCL_C_FEATURES, 0, nullptr, &size)) return;
  std::vector<cl_name_version> features(size / sizeof(cl_name_version));
  CL(clGetDeviceInfo)(device, CL_DEVICE_OPENCL_C_FEATURES, size, features.data(), nullptr);
  for (const auto &feature : features) out << ' ' << feature.name;
}

struct Argument {
  enum Kind : long { pointer, scalar, local } kind;
  void *data;
  size_t size;
};

template <int Dims> void enqueue(sycl::handler &handler, const sycl::kernel &kernel, const size_t *sizes) {
  sycl::range<Dims> items, group;
  for (int d = 0; d < Dims; ++d) items[d] = sizes[d], group[d] = sizes[Dims + d];
  handler.parallel_for(sycl::nd_range<Dims>(items, group), kernel);
}

} // namespace

// Each function but the first returns 0, or 1 with the error in `e2e_text`.
#pragma GCC visibility push(default)
extern "C" {

const char *e2e_text() { return text.c_str(); }

// Null past the last device.
int e2e_device(size_t index, sycl::device **device) {
  return guarded([&] {
    auto all = sycl::device::get_devices();
    *device = index < all.size() ? new sycl::device(all[index]) : nullptr;
  });
}

int e2e_describe(sycl::device *device) {
  return guarded([&] {
    std::ostringstream out;
    auto sizes = device->get_info<info::max_work_item_sizes<3>>();
    out << backend_name(device->get_backend()) << '\n'
        << (device->is_cpu() ? "cpu" : device->is_gpu() ? "gpu" : "accelerator") << '\n'
        << device->get_info<info::name>() << '\n'
        << device->get_platform().get_info<sycl::info::platform::name>() << '\n'
        << device->get_info<info::driver_version>() << '\n'
        << device->get_info<info::version>() << '\n'
        << device->get_info<info::max_work_group_size>() << ' ' << sizes[0] << ' ' << sizes[1] << ' '
        << sizes[2] << '\n';
    guarded([&] {
      for (size_t width : device->get_info<info::sub_group_sizes>()) out << width << ' ';
    });
    list_aspects(*device, out << '\n');
    list_matrices(*device, out);
    list_all<info::atomic_memory_order_capabilities>(*device, "atomic-", out);
    list_all<info::atomic_memory_scope_capabilities>(*device, "atomic-scope-", out);
    list_all<info::atomic_fence_order_capabilities>(*device, "fence-", out);
    list_all<info::atomic_fence_scope_capabilities>(*device, "fence-scope-", out);
    out << '\n';
    if (device->get_backend() == opencl) list_opencl(sycl::get_native<opencl>(*device), out);
    text = out.str();
  });
}

int e2e_queue(sycl::device *device, sycl::queue **queue) {
  auto rethrow = [](sycl::exception_list errors) {
    for (const auto &error : errors) std::rethrow_exception(error);
  };
  return guarded([&] {
    *queue = new sycl::queue(sycl::context(*device), *device, rethrow, sycl::property::queue::in_order{});
  });
}

int e2e_allocate(sycl::queue *queue, size_t size, const char *memory, void **address) {
  using sycl::usm::alloc;
  std::string kind = memory;
  return guarded([&] {
    *address = sycl::aligned_alloc(64, size, *queue,
                                   kind == "host" ? alloc::host : kind == "shared" ? alloc::shared : alloc::device);
  });
}

int e2e_free(sycl::queue *queue, void *address) {
  return guarded([&] { sycl::free(address, *queue); });
}

int e2e_copy(sycl::queue *queue, void *target, void *source, size_t size) {
  return guarded([&] { queue->memcpy(target, source, size); });
}

int e2e_wait(sycl::queue *queue) {
  return guarded([&] { queue->wait_and_throw(); });
}

// `sizes` is the global range and then the local one.
int e2e_launch(sycl::queue *queue, sycl::kernel *kernel, Argument *arguments, size_t count, size_t *sizes,
               size_t dims) {
  return guarded([&] {
    queue->submit([&](sycl::handler &handler) {
      for (size_t i = 0; i < count; ++i) {
        auto [kind, data, size] = arguments[i];
        if (kind == Argument::pointer) handler.set_arg(i, data);
        if (kind == Argument::scalar) handler.set_arg(i, syclex::raw_kernel_arg(data, size));
        if (kind == Argument::local) {
          syclex::work_group_memory<char[]> memory(size, handler);
          handler.set_arg(i, memory);
        }
      }
      (dims == 1 ? enqueue<1> : dims == 2 ? enqueue<2> : enqueue<3>)(handler, *kernel, sizes);
    });
  });
}

// The functions that get kernels take `count` names, and leave null for each that is not there.
int e2e_build_opencl(sycl::queue *queue, const char *source, const char *options, const char **names,
                     size_t count, sycl::kernel **kernels) {
  return guarded([&] {
    if (queue->get_backend() != opencl) throw std::runtime_error("OpenCL C needs an OpenCL device");
    cl_device_id device = sycl::get_native<opencl>(queue->get_device());
    cl_context context = sycl::get_native<opencl>(queue->get_context());
    std::unique_ptr<_cl_program, decltype(&clReleaseProgram)> program(
        CL(clCreateProgramWithSource)(context, 1, &source, nullptr, nullptr), CL(clReleaseProgram));
    if (cl_int code = CL(clBuildProgram)(program.get(), 1, &device, options, nullptr, nullptr)) {
      size_t size = 0;
      CL(clGetProgramBuildInfo)(program.get(), device, CL_PROGRAM_BUILD_LOG, 0, nullptr, &size);
      std::string log(size, '\0');
      CL(clGetProgramBuildInfo)(program.get(), device, CL_PROGRAM_BUILD_LOG, size, log.data(), nullptr);
      throw std::runtime_error("clBuildProgram returned " + std::to_string(code) + "\n" + log);
    }
    for (size_t i = 0; i < count; ++i)
      if (cl_kernel kernel = CL(clCreateKernel)(program.get(), names[i], nullptr)) {
        kernels[i] = new sycl::kernel(sycl::make_kernel<opencl>(kernel, queue->get_context()));
        CL(clReleaseKernel)(kernel);
      }
  });
}

// Finds kernels, by their symbols, in the libraries that this process has loaded.
int e2e_find(sycl::queue *queue, const char **symbols, size_t count, sycl::kernel **kernels) {
  return guarded([&] {
    std::vector<sycl::kernel_id> ids;
    std::vector<size_t> places;
    for (const auto &id : sycl::get_kernel_ids())
      for (size_t i = 0; i < count; ++i)
        if (std::string(id.get_name()) == symbols[i] && sycl::is_compatible({id}, queue->get_device()))
          ids.push_back(id), places.push_back(i);
    if (ids.empty()) return;
    auto bundle =
        sycl::get_kernel_bundle<sycl::bundle_state::executable>(queue->get_context(), {queue->get_device()}, ids);
    for (size_t i = 0; i < ids.size(); ++i) kernels[places[i]] = new sycl::kernel(bundle.get_kernel(ids[i]));
  });
}

// Its largest work-group, its number of parameters if the driver tells it, and text that ends in
// their types. A C++ kernel has those in its mangled name.
int e2e_describe_kernel(sycl::queue *queue, sycl::kernel *kernel) {
  return guarded([&] {
    std::ostringstream out;
    out << kernel->get_info<sycl::info::kernel_device_specific::work_group_size>(queue->get_device()) << '\n';
    std::string name = kernel->get_info<sycl::info::kernel::function_name>();
    std::unique_ptr<char, void (*)(void *)> plain(abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr),
                                                  std::free);
    if (plain && name.rfind("_Z", 0) == 0) {
      out << '\n' << plain.get();
    } else if (kernel->get_backend() == opencl) {
      cl_kernel native = sycl::get_native<opencl>(*kernel);
      cl_uint count = 0;
      CL(clGetKernelInfo)(native, CL_KERNEL_NUM_ARGS, sizeof count, &count, nullptr);
      out << count << "\n(";
      char type[1024];
      for (cl_uint i = 0; !CL(clGetKernelArgInfo)(native, i, CL_KERNEL_ARG_TYPE_NAME, sizeof type, type, nullptr); ++i)
        out << (i ? ", " : "") << type;
      out << ')';
      CL(clReleaseKernel)(native);
    } else {
      out << '\n';
    }
    text = out.str();
  });
}

int e2e_release_kernel(sycl::kernel *kernel) {
  return guarded([&] { delete kernel; });
}
}
#pragma GCC visibility pop
