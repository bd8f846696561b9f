// Fixed parts of the programs that `shrink` writes. Each follows a line with its name.
//: start
namespace syclex = sycl::ext::oneapi::experimental;
auto driver = [](sycl::device device) { return device.get_info<sycl::info::device::driver_version>(); };
sycl::queue queue([&](sycl::device one) -> int { return driver(one) == $driver; }, sycl::property::queue::in_order());
std::cout << "driver " << driver(queue.get_device()) << std::endl;
//: signals
for (int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGALRM})
  std::signal(signal, [](int signal) { std::puts(signal == SIGALRM ? "hung" : "crashed"), std::fflush(stdout), _exit(1); });
//: sycl
auto unit = syclex::create_kernel_bundle_from_source(queue.get_context(), syclex::source_language::sycl, source);
auto bundle = syclex::build(unit, syclex::properties{$properties});
//: opencl
#define CL(function) ((decltype(&function))dlsym(dlopen("libOpenCL.so.1", RTLD_LAZY), #function)) // saves -lOpenCL
constexpr auto opencl = sycl::backend::opencl;
cl_device_id device_id = sycl::get_native<opencl>(queue.get_device());
cl_program program = CL(clCreateProgramWithSource)(sycl::get_native<opencl>(queue.get_context()), 1, &source, 0, 0);
if (static char log[1 << 20]; CL(clBuildProgram)(program, 1, &device_id, $options, 0, 0))
  return CL(clGetProgramBuildInfo)(program, device_id, CL_PROGRAM_BUILD_LOG, sizeof log, log, 0), std::puts(log), 1;
