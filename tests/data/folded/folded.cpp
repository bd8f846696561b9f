#include <sycl/ext/oneapi/kernel_properties/properties.hpp>

static int is_constant(int value) { return __builtin_constant_p(value); }

SYCL_EXT_ONEAPI_FUNCTION_PROPERTY((sycl::ext::oneapi::experimental::nd_range_kernel<1>))
void folded(int *x) {
#warning this is a warning
  int three = 3;
  *x = is_constant(three);
}
