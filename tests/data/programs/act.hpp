// The test that runs these programs says, through the environment, what each step does.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sstream>
#include <string>
#include <vector>

// Returns the parts of an environment variable, which has a `|` between them.
inline std::vector<std::string> parts_of(const char *variable) {
  std::istringstream text(getenv(variable) ? getenv(variable) : "");
  std::vector<std::string> parts;
  for (std::string part; std::getline(text, part, '|');) parts.push_back(part);
  return parts;
}

// Logs the step, and acts as DO_<step> says. Returns what is left for the framework to do.
inline std::string act(const std::string &step) {
  const std::string folder = getenv("TEST_FOLDER"), flag = folder + "/failed-" + step;
  if (FILE *log = fopen((folder + "/log").c_str(), "a")) {
    fprintf(log, "%d %s\n", getpid(), step.c_str());
    fclose(log);
  }
  if (const char *text = getenv(("SAY_" + step).c_str())) {
    puts(text);
    fflush(stdout);
  }
  const char *told = getenv(("DO_" + step).c_str());
  const std::string action = told ? told : "";
  if (action == "crash") abort();
  if (action == "hang") sleep(1000);
  if (action == "slow") usleep(500000);
  if (action == "exit") exit(0);
  if (action == "mute" && !freopen("/dev/null", "w", stdout)) abort();
  if (action == "leak") atexit([] { _exit(1); }); // as a sanitizer does
  if (action == "crash once" && access(flag.c_str(), F_OK)) {
    fclose(fopen(flag.c_str(), "w"));
    abort();
  }
  if (action == "flaky" && access(flag.c_str(), F_OK)) {
    fclose(fopen(flag.c_str(), "w"));
    return "fail";
  }
  for (int i = 0; action == "flood" && i < 1000000; ++i) puts("flood flood");
  return action == "flood" ? "fail" : action;
}
