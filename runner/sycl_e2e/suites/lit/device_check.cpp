// Exits with 0 if the device that ONEAPI_DEVICE_SELECTOR names runs a kernel.
#if __has_include(<sycl/detail/core.hpp>)
#include <sycl/detail/core.hpp>
#else
#include <sycl/sycl.hpp>
#endif

int main() {
  int value = 0;
  {
    sycl::queue queue;
    sycl::buffer<int> buffer(&value, 1);
    queue.submit([&](sycl::handler &handler) {
      sycl::accessor out(buffer, handler);
      handler.single_task([=] { out[0] = 1; });
    });
    queue.wait_and_throw();
  }
  return value != 1;
}
