// What the GoogleTest program and the Catch2 program share. Each reads its cases from PROGRAM.cases.
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <unistd.h>
#include <vector>

using std::string;

// One line of PROGRAM.cases: two words, and the rest of the line.
struct Line {
  string verb, word, rest;
};

inline std::vector<Line> lines;
inline bool state_is_set = false;

inline void read_lines() {
  std::ifstream file(std::filesystem::read_symlink("/proc/self/exe").string() + ".cases");
  for (string text; std::getline(file, text);) {
    Line line;
    std::istringstream words(text);
    words >> line.verb >> line.word >> std::ws;
    std::getline(words, line.rest);
    lines.push_back(line);
  }
}

inline string setting(const string &name) {
  for (const Line &line : lines)
    if (line.verb == "set" && line.word == name) return line.rest;
  return "";
}

inline string state_file(const string &name) { return setting("state") + "/" + name; }

inline bool has_line(const string &file_name, const string &wanted) {
  std::ifstream file(state_file(file_name));
  for (string text; std::getline(file, text);)
    if (text == wanted) return true;
  return false;
}

inline void append(const string &file_name, const string &text) {
  std::ofstream(state_file(file_name), std::ios::app) << text + "\n";
}

inline void log_act(const string &act, const string &name) {
  append("log", std::to_string(getpid()) + "\t" + act + "\t" + name);
}

inline bool is_observed() { return std::getenv("PEERS_OBSERVED") != nullptr; }

// Tell the comparison what the program's own runner saw.
inline void event(const string &what, const string &name) {
  if (is_observed()) append("events", what + "\t" + name);
}

inline void leak() {
  for (int i = 0; i < 100; i++) {
    char *volatile lost = new char[64];
    lost[0] = 1;
  }
}

// Do an act that needs no test framework. Return false if the act is a failure.
inline bool perform(const string &act, const string &name) {
  if (act == "abort") std::abort();
  if (act == "segv") std::raise(SIGSEGV);
  if (act == "kill") std::raise(SIGKILL);
  if (act == "term") std::raise(SIGTERM);
  if (act == "exit0") std::exit(0);
  if (act == "exit1") std::exit(1);
  if (act == "quit0") _exit(0);
  if (act == "quit1") _exit(1);
  if (act == "quit3") _exit(3);
  if (act == "throw") throw std::runtime_error("planted");
  if (act == "hang") {
    // These runners have no timeout. Act as the CI job that would kill them.
    if (is_observed()) std::raise(SIGKILL);
    sleep(100);
  }
  if (act == "leak") {
    log_act("outside", name);
    leak();
  }
  if (act == "overflow") {
    char *volatile small = new char[4];
    small[4] = 1;
  }
  if (act == "fail_at_exit") {
    log_act("outside", name);
    std::atexit([] { _exit(1); });
  }
  if (act == "flaky" && !has_line("spent", "all") && !has_line("spent", name)) {
    append("spent", name);
    return false;
  }
  if (act == "no_newline") std::cout << "no newline" << std::flush;
  if (act == "bytes") std::cout << "\xff\xfe \x1b[31m <&]]>" << std::endl;
  if (act == "flood") std::cout << string(300000, 'x') << std::endl;
  if (act == "mute") return std::freopen("/dev/null", "w", stdout) != nullptr;
  if (act == "chdir") return chdir("/") == 0;
  if (act == "set") state_is_set = true;
  if (act == "needs_set") return state_is_set;
  if (act == "needs_clean") return !state_is_set;
  if (act == "needs_file") return std::filesystem::exists("data.txt");
  if (act == "needs_variable") return std::getenv("WANTED") != nullptr;
  return act != "fail";
}

// Do the acts of the lines `at ACT PLACE`. Return false if one is a failure.
inline bool reach(const string &place) {
  bool passed = true;
  for (const Line &line : lines) {
    if (line.verb != "at" || line.rest != place) continue;
    if (line.word == "needs_clean" && !state_is_set) continue;
    if (line.word != "pass" && line.word != "set" && line.word != "skip") log_act("outside", place);
    if (!perform(line.word, place)) passed = false;
  }
  return passed;
}

// Return a command line of the flags in the lines `flag WHEN FLAG`.
inline std::vector<char *> flags(const string &when, char *program) {
  std::vector<char *> found{program};
  for (Line &line : lines)
    if (line.verb == "flag" && line.word == when) found.push_back(line.rest.data());
  found.push_back(nullptr);
  return found;
}

// Do what comes after the cases, and return main's exit code.
inline int finish(int code) {
  event("done", "");
  std::atexit([] { reach("exit"); });
  if (!reach("end of main")) return 1;
  return code;
}
