// A Catch2 program with one case for each line `case ACT NAME` or `case ACT NAME ~ TAGS`.
#include "acts.hpp"
#include <catch2/catch_get_random_seed.hpp>
#include <catch2/catch_session.hpp>
#include <catch2/catch_test_case_info.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/reporters/catch_reporter_event_listener.hpp>
#include <catch2/reporters/catch_reporter_registrars.hpp>
#include <list>

struct Case : Catch::ITestInvoker {
  string act, name;
  Case(string act, string name) : act(act), name(name) {}
  void invoke() const override {
    log_act(act, name);
    if (act == "no_assertion") return;
    if (act == "skip") SKIP("planted");
    if (act == "fail_then_skip") {
      CHECK(false);
      SKIP("planted");
    }
    if (act.find("section") != string::npos) {
      SECTION("first") { CHECK(act != "fail_first_section"); }
      SECTION("second") {
        if (act == "skip_section") SKIP("planted");
        SECTION("inner") { REQUIRE(act != "fail_inner_section"); }
      }
      SECTION("third") { CHECK(true); }
    }
    if (act.find("generator") != string::npos) {
      int value = GENERATE(1, 2, 3);
      if (act == "fail_generator") CHECK(value != 2);
    }
    if (act == "warn") WARN("planted");
    if (act == "nofail") CHECK_NOFAIL(false);
    if (act == "print_xml") std::cout << "<OverallResult success=\"false\"/></TestCase>\n";
    if (act == "fail_and_print_xml") {
      std::printf("<OverallResult success=\"true\" skips=\"0\"/>\n</TestCase>\n");
      FAIL("planted");
    }
    if (act == "needs_seed") CHECK(Catch::getSeed() == 42);
    if (act == "fail_with_seed") CHECK(Catch::getSeed() != 42);
    CHECK(perform(act, name));
  }
};

struct Observer : Catch::EventListenerBase {
  using EventListenerBase::EventListenerBase;
  void testRunStarting(const Catch::TestRunInfo &) override { reach("start of run"); }
  void testRunEnded(const Catch::TestRunStats &) override { reach("end of run"); }
  void testCaseStarting(const Catch::TestCaseInfo &test) override { event("start", test.name); }
  void testCaseEnded(const Catch::TestCaseStats &stats) override {
    string verdict = "pass";
    if (stats.totals.testCases.skipped) verdict = "skip";
    if (stats.totals.testCases.failedButOk) verdict = "tolerated";
    if (stats.totals.testCases.failed) verdict = "fail";
    event(verdict, stats.testInfo->name);
  }
};
CATCH_REGISTER_LISTENER(Observer)

static void register_case(const Line &line) {
  static std::list<string> texts; // Catch2 keeps pointers into them.
  size_t mark = line.rest.find(" ~ ");
  string &name = texts.emplace_back(line.rest.substr(0, mark));
  string &tags = texts.emplace_back();
  if (mark != string::npos) tags = line.rest.substr(mark + 3);
  if (has_line("left_out", name)) return;
  Catch::AutoReg(Catch::Detail::make_unique<Case>(line.word, name), CATCH_INTERNAL_LINEINFO, "",
                 {name, tags});
}

static void set_flags(Catch::Session &session, const string &when, char *program) {
  std::vector<char *> words = flags(when, program);
  if (words.size() > 2) session.applyCommandLine(words.size() - 1, words.data());
}

int main(int argc, char **argv) {
  read_lines();
  if (!setting("banner").empty()) std::cout << setting("banner") << std::endl;
  for (const Line &line : lines)
    if (line.verb == "case") register_case(line);
  Catch::Session session;
  set_flags(session, "before", argv[0]);
  if (int code = session.applyCommandLine(argc, argv)) return code;
  set_flags(session, "after", argv[0]);
  if (!reach("start of main")) return 1;
  return finish(session.run());
}
