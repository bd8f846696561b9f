// Included after a test's source, to let host_library.py call its functions.
#include <sycl/queue.hpp>

#include <cstdlib>
#include <cstring>
#include <cxxabi.h>
#include <type_traits>
#include <typeinfo>
#include <utility>

namespace sycl_e2e {

enum Ending { returned, threw, did_not_build };

struct Entry {
  const char *signature;
  size_t count;
  const size_t *sizes;
  Ending (*call)(sycl::queue *, void **arguments, char **error);
};

template <auto Function, class Result, class... Parameters, size_t... Places>
Ending invoke(sycl::queue &queue, void **arguments, char **error, std::index_sequence<Places...>) {
  try {
    if constexpr (std::is_void_v<Result>) Function(queue, *static_cast<Parameters *>(arguments[Places])...);
    else Function(queue, *static_cast<Parameters *>(arguments[Places])...).wait_and_throw();
    return returned;
  } catch (const sycl::exception &thrown) {
    *error = strdup(thrown.what());
    return thrown.code() == sycl::errc::build ? did_not_build : threw;
  } catch (const std::exception &thrown) {
    *error = strdup(thrown.what());
    return threw;
  }
}

template <auto Function, class Result, class... Parameters> Entry entry(Result (*)(sycl::queue &, Parameters...)) {
  static_assert(std::is_void_v<Result> || std::is_same_v<Result, sycl::event>,
                "a host function returns void or a sycl::event, and writes its results to a buffer");
  static_assert((std::is_trivially_copyable_v<std::decay_t<Parameters>> && ...),
                "after its queue, a host function takes only pointers, numbers and plain structs");
  static const size_t sizes[] = {sizeof(std::decay_t<Parameters>)..., 0};
  return {abi::__cxa_demangle(typeid(void(std::decay_t<Parameters>...)).name(), nullptr, nullptr, nullptr),
          sizeof...(Parameters), sizes, [](sycl::queue *queue, void **arguments, char **error) {
            return invoke<Function, Result, std::decay_t<Parameters>...>(*queue, arguments, error,
                                                                         std::index_sequence_for<Parameters...>{});
          }};
}

template <auto Function> Entry entry(...) {
  static_assert(!Function, "the first parameter of a host function must be a sycl::queue &");
}

static void *images;

} // namespace sycl_e2e

// The linker sends the library's own registration of its kernels here, so that they can be withdrawn.
extern "C" {
void __real___sycl_register_lib(void *images);
void __real___sycl_unregister_lib(void *images);

void __wrap___sycl_register_lib(void *images) { __real___sycl_register_lib(sycl_e2e::images = images); }

[[gnu::visibility("default")]] void e2e_withdraw() {
  if (void *images = std::exchange(sycl_e2e::images, nullptr)) __real___sycl_unregister_lib(images);
}

void __wrap___sycl_unregister_lib(void *) { e2e_withdraw(); }
}
