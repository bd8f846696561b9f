// The end of each unit. Every member's program is a link to the unit, under the member's own name.
// It includes no header, since the members' templates would see that header too.
#ifndef __SYCL_DEVICE_ONLY__
namespace sycl_e2e_unit {

extern "C" long read_link(const char *, char *, unsigned long) __asm__("readlink");

inline int call(int (*main)(), int, char **, char **) { return main(); }

template <class Words> int call(int (*main)(int, Words), int argc, char **argv, char **) {
  return main(argc, (Words)argv);
}

template <class Words> int call(int (*main)(int, Words, Words), int argc, char **argv, char **envp) {
  return main(argc, (Words)argv, (Words)envp);
}

inline bool is_own_path(const char *ending) {
  char path[4096];
  const long length = read_link("/proc/self/exe", path, sizeof path);
  const long start = length - (long)__builtin_strlen(ending);
  return start >= 0 && __builtin_memcmp(path + start, ending, __builtin_strlen(ending)) == 0;
}

} // namespace sycl_e2e_unit
#endif

int main(int argc, char **argv, char **envp) {
#ifndef __SYCL_DEVICE_ONLY__
  /* MEMBERS */
  __builtin_printf("sycl-e2e: this program holds several tests, and its path names none of them\n");
#endif
  (void)argc, (void)argv, (void)envp;
  return 125;
}
