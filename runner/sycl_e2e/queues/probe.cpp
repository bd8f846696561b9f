// The least that a working compiler must build and run.
#include <sycl/ext/oneapi/kernel_properties/properties.hpp>

SYCL_EXT_ONEAPI_FUNCTION_PROPERTY((sycl::ext::oneapi::experimental::nd_range_kernel<1>))
void probe(unsigned char *byte) { *byte = 1; }
