// What dpctl 0.22 cannot do: everything in native.cpp, and compiling SYCL C++ at run time.
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "dpctl_capi.h"
#include "native.cpp"

#include <cstdio>
#include <cstring>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

namespace {

// The run-time compiler carries its toolchain's files in a table of these.
struct EmbeddedFile {
  const char *path;
  size_t path_size;
  const char *data;
  size_t data_size;
};

struct Move {
  ElfW(Addr) library;
  std::string path;
  size_t prefix;
};

int move_in_library(dl_phdr_info *library, size_t, void *data) {
  auto &move = *static_cast<Move *>(data);
  if (library->dlpi_addr != move.library) return 0;
  for (auto *part = library->dlpi_phdr; part < library->dlpi_phdr + library->dlpi_phnum; ++part) {
    if (part->p_type != PT_GNU_RELRO) continue;
    size_t begin = move.library + part->p_vaddr, end = begin + part->p_memsz;
    for (size_t at = begin; at + sizeof(EmbeddedFile) <= end; at += sizeof(void *)) {
      auto &file = *reinterpret_cast<EmbeddedFile *>(at);
      size_t path = reinterpret_cast<size_t>(file.path);
      if (file.path_size != move.path.size() || path < move.library || path >= begin) continue;
      if (std::memcmp(file.path, move.path.data(), file.path_size)) continue;
      size_t page = at - at % getpagesize(), size = at + sizeof file - page;
      if (mprotect(reinterpret_cast<void *>(page), size, PROT_READ | PROT_WRITE)) return 0;
      file.path += move.prefix, file.path_size -= move.prefix;
      mprotect(reinterpret_cast<void *>(page), size, PROT_READ);
      return 1;
    }
  }
  return 0;
}

// dpctl's object for a kernel of native.cpp.
PyObject *wrap_kernel(PyObject *, PyObject *address) {
  auto kernel = static_cast<DPCTLSyclKernelRef>(PyLong_AsVoidPtr(address));
  return reinterpret_cast<PyObject *>(SyclKernel_Make(kernel, ""));
}

PyMethodDef methods[] = {{"wrap_kernel", wrap_kernel, METH_O, nullptr}, {}};
PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_bridge", nullptr, -1, methods};

} // namespace

extern "C" int e2e_build_sycl(sycl::queue *queue, const char *source, const char **options, size_t option_count,
                              const char **names, size_t count, sycl::kernel **kernels) {
  using Strings = std::vector<std::string>;
  return guarded([&] {
    auto unit = syclex::create_kernel_bundle_from_source(queue->get_context(), syclex::source_language::sycl, source);
    std::string log;
    auto bundle = syclex::build(unit, {queue->get_device()},
                                syclex::properties{syclex::registered_names{Strings(names, names + count)},
                                                   syclex::build_options{Strings(options, options + option_count)},
                                                   syclex::save_log{&log}});
    std::fputs(log.c_str(), stderr); // warnings and remarks, for the case's output
    for (size_t i = 0; i < count; ++i)
      if (std::string name = names[i]; bundle.ext_oneapi_has_kernel(name))
        kernels[i] = new sycl::kernel(bundle.ext_oneapi_get_kernel(name));
  });
}

// Takes `prefix` off the path of a file that `compiler` carries, in this process's memory only.
extern "C" int e2e_move_embedded_file(const char *compiler, const char *prefix, const char *path) {
  return guarded([&] {
    link_map *library = nullptr;
    void *handle = dlopen(compiler, RTLD_LAZY);
    if (!handle || dlinfo(handle, RTLD_DI_LINKMAP, &library)) throw std::runtime_error(dlerror());
    Move move{library->l_addr, std::string(prefix) + path, std::strlen(prefix)};
    if (!dl_iterate_phdr(move_in_library, &move)) throw std::runtime_error("it does not carry " + move.path);
  });
}

PyMODINIT_FUNC PyInit__bridge() {
  import_dpctl();
  return PyErr_Occurred() ? nullptr : PyModule_Create(&definition);
}
