#include <catch2/catch_session.hpp>
#include <catch2/catch_template_test_macros.hpp>
#include <catch2/catch_test_macros.hpp>

#include "act.hpp"

bool ran = false;

void step(const std::string &name) {
  ran = true;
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

int main(int argc, char **argv) {
  const int code = Catch::Session().run(argc, argv);
  return ran && act("end") == "fail" ? 23 : code;
}
