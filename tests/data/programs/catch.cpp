#include <catch2/catch_session.hpp>
#include <catch2/catch_template_test_macros.hpp>
#include <catch2/catch_test_macros.hpp>

#include <iostream>

#include "act.hpp"

bool ran = false;

void step(const std::string &name) {
  ran = true;
  if (const char *text = getenv(("CERR_" + name).c_str())) std::cerr << text << "\n";
  const std::string action = act(name);
  if (action == "skip") SKIP("not here");
  INFO("as told");
  REQUIRE(action != "fail");
}

TEST_CASE("A.a1") { step("a1"); }
TEST_CASE("A.a2") { step("a2"); }
TEST_CASE("A.a3") { step("a3"); }
TEST_CASE("A.a4") { step("a4"); }
TEST_CASE("B.b1") { step("b1"); }
TEST_CASE("B.b2") { step("b2"); }
TEST_CASE("B.b3") { step("b3"); }

TEST_CASE("Odd hidden", "[.]") { FAIL(); }
TEST_CASE("-Odd, \"quoted\" [x] \\ <é> & $(y)", "[tag]") {
  SECTION("fine") { CHECK(1 < 2); }
  SECTION("wrong") { CHECK(2 < 1); }
}
TEST_CASE("~Odd") { SUCCEED(); }
TEMPLATE_TEST_CASE("Odd wide", "", int, std::size_t) { CHECK(sizeof(TestType) == 8); }
struct Fixture {};
TEST_CASE_METHOD(Fixture, "Odd method") { SUCCEED(); }

// A case for each name in MORE_CASES. Its tags may follow the name, after a `@`.
struct More : Catch::ITestInvoker {
  std::string whole, name, tags;
  More(const std::string &whole) : whole(whole), name(whole.substr(0, whole.find('@'))) {
    if (name != whole) tags = whole.substr(name.size() + 1);
  }
  void invoke() const override { step(whole); }
};

int main(int argc, char **argv) {
  for (const std::string &whole : parts_of("MORE_CASES")) {
    auto more = Catch::Detail::make_unique<More>(whole);
    const Catch::NameAndTags names(more->name, more->tags);
    Catch::AutoReg(std::move(more), CATCH_INTERNAL_LINEINFO, "", names);
  }
  Catch::Session session;
  if (getenv("OWN_SEED")) session.configData().rngSeed = atoi(getenv("OWN_SEED"));
  const int code = session.run(argc, argv);
  return ran && act("end") == "fail" ? 23 : code;
}
