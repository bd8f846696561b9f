#include <oneapi/dpl/execution>
#include <oneapi/dpl/numeric>

using oneapi::dpl::execution::make_device_policy;

template <class T> void sum(sycl::queue &queue, const T *in, size_t count, T init, T *out) {
  T result = oneapi::dpl::reduce(make_device_policy(queue), in, in + count, init);
  queue.copy(&result, out, 1).wait();
}

template <class T> void scans(sycl::queue &queue, const T *in, size_t count, T init, T *inclusive, T *exclusive) {
  oneapi::dpl::inclusive_scan(make_device_policy(queue), in, in + count, inclusive);
  oneapi::dpl::exclusive_scan(make_device_policy(queue), in, in + count, exclusive, init);
}
