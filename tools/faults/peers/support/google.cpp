// A GoogleTest program with one case for each line `case ACT SUITE.NAME`.
#include "acts.hpp"
#include <gtest/gtest.h>
#include <thread>

// The library exports this, but no header has it. It sets flags as GTEST_FLAG_SET does.
namespace testing::internal {
void ParseGoogleTestFlagsOnly(int *argc, char **argv);
}

static string shown_name(const string &suite, const string &name) {
  if (setting("lit_prefix").empty()) return suite + "." + name;
  return setting("lit_prefix") + suite + "/" + name;
}

static void check_at(const string &place) {
  EXPECT_TRUE(reach(place)) << "planted outside the cases";
  for (const Line &line : lines)
    if (line.verb == "at" && line.word == "skip" && line.rest == place) GTEST_SKIP();
}

static string current_suite() {
  return testing::UnitTest::GetInstance()->current_test_suite()->name();
}

struct Fixture : testing::Test {
  static void SetUpTestSuite() { check_at("set-up of " + current_suite()); }
  static void TearDownTestSuite() { check_at("teardown of " + current_suite()); }
};

struct Case : Fixture {
  string act, name;
  Case(string act, string name) : act(act), name(name) {}
  void SetUp() override {
    log_act(act, name);
    ASSERT_NE(act, "fail_in_set_up");
    if (act == "skip_in_set_up") GTEST_SKIP();
  }
  void TearDown() override {
    EXPECT_NE(act, "fail_in_teardown");
    EXPECT_NE(act, "skip_then_fail");
  }
  void TestBody() override {
    if (act == "skip" || act == "skip_then_fail") GTEST_SKIP() << "planted";
    if (act == "fail_then_skip") {
      ADD_FAILURE();
      GTEST_SKIP();
    }
    if (act == "death") EXPECT_DEATH(std::abort(), "");
    if (act == "fail_to_die") EXPECT_DEATH((void)0, "");
    if (act == "fail_in_thread") std::thread([] { ADD_FAILURE(); }).join();
    if (act == "print_ok" || act == "fail_and_print_ok")
      std::cout << "[       OK ] " << name << " (0 ms)" << std::endl;
    if (act == "print_failed") std::cout << "[  FAILED  ] " << name << " (0 ms)" << std::endl;
    if (act == "print_skipped" || act == "fail_and_print_skipped")
      std::cout << "[  SKIPPED ] " << name << " (0 ms)" << std::endl;
    if (act == "print_run") std::cout << "[ RUN      ] Plain.first" << std::endl;
    EXPECT_NE(act.rfind("fail_and_", 0), 0u);
    EXPECT_TRUE(perform(act, name));
  }
};

struct World : testing::Environment {
  void SetUp() override { check_at("global set-up"); }
  void TearDown() override { check_at("global teardown"); }
};

struct Observer : testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo &test) override {
    event("start", shown_name(test.test_suite_name(), test.name()));
  }
  void OnTestEnd(const testing::TestInfo &test) override {
    string verdict = "pass";
    if (test.result()->Skipped()) verdict = "skip";
    if (test.result()->Failed()) verdict = "fail";
    event(verdict, shown_name(test.test_suite_name(), test.name()));
  }
};

// Listeners hear of a case's end in reverse order, so this one fails it before the others hear.
struct Checker : testing::EmptyTestEventListener {
  void OnTestEnd(const testing::TestInfo &test) override {
    EXPECT_NE(setting("listener_fails"), test.name());
  }
};

static void set_flags(const string &when, char *program) {
  std::vector<char *> words = flags(when, program);
  int count = words.size() - 1;
  testing::internal::ParseGoogleTestFlagsOnly(&count, words.data());
}

static void register_case(const Line &line) {
  size_t dot = line.rest.find('.');
  string suite = line.rest.substr(0, dot), name = line.rest.substr(dot + 1);
  string shown = shown_name(suite, name), act = line.word;
  if (has_line("left_out", shown)) return;
  const char *type = nullptr, *value = nullptr;
  if (suite.find('/') != string::npos) type = "std::pair<int, float>";
  if (name.find('/') != string::npos) value = "\"a # b.\"";
  testing::RegisterTest(suite.c_str(), name.c_str(), type, value, __FILE__, __LINE__,
                        [=]() -> Fixture * { return new Case(act, shown); });
}

int main(int argc, char **argv) {
  read_lines();
  if (!setting("banner").empty()) std::cout << setting("banner") << std::endl;
  for (const Line &line : lines)
    if (line.verb == "case") register_case(line);
  set_flags("before", argv[0]);
  // The child of a death test must see its arguments, or it would start children without end.
  bool is_child = std::string(argv[argc - 1]).find("--gtest_internal_run_death_test") == 0;
  if (setting("arguments") == "ignored" && !is_child) argc = 1;
  testing::InitGoogleTest(&argc, argv);
  set_flags("after", argv[0]);
  testing::AddGlobalTestEnvironment(new World);
  auto &listeners = testing::UnitTest::GetInstance()->listeners();
  if (setting("printer") == "none") delete listeners.Release(listeners.default_result_printer());
  if (setting("report") == "none") delete listeners.Release(listeners.default_xml_generator());
  listeners.Append(new Observer);
  listeners.Append(new Checker);
  if (!reach("start of main")) return 1;
  return finish(RUN_ALL_TESTS());
}
