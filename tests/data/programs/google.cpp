#include <gtest/gtest.h>

#include "act.hpp"

void step(const std::string &name) {
  const std::string action = act(name);
  if (action == "skip") GTEST_SKIP() << "not here";
  if (action == "bare skip") GTEST_SKIP();
  ASSERT_TRUE(action != "fail") << "as told";
}

template <char Letter> struct Steps : testing::Test {
  static void SetUpTestSuite() { step(std::string("up") + Letter); }
  static void TearDownTestSuite() { step(std::string("down") + Letter); }
};
using A = Steps<'A'>;
using B = Steps<'B'>;
TEST_F(A, a1) { step("a1"); }
TEST_F(A, a2) { step("a2"); }
TEST_F(A, a3) { step("a3"); }
TEST_F(A, a4) { step("a4"); }
TEST_F(B, b1) { step("b1"); }
TEST_F(B, b2) { step("b2"); }
TEST_F(B, b3) { step("b3"); }

TEST(Odd, DISABLED_off) { step("off"); }
TEST(OddDeathTest, dies) { EXPECT_DEATH(abort(), ""); }

template <class T> struct OddTyped : testing::Test {};
struct TypeName {
  template <class T> static std::string GetName(int i) { return i ? "std::size_t" : "an-int"; }
};
using Types = testing::Types<int, std::size_t>;
TYPED_TEST_SUITE(OddTyped, Types, TypeName);
TYPED_TEST(OddTyped, wide) { EXPECT_EQ(sizeof(TypeParam), 8u); }

struct Lines {
  int n;
  friend void PrintTo(Lines lines, std::ostream *out) { *out << "two\nlines " << lines.n; }
};
struct Values : testing::TestWithParam<Lines> {};
TEST_P(Values, even) { EXPECT_EQ(GetParam().n % 2, 0); }
INSTANTIATE_TEST_SUITE_P(Odd, Values, testing::Values(Lines{1}, Lines{2}));

struct Global : testing::Environment {
  void SetUp() override { step("up"); }
  void TearDown() override { step("down"); }
};

// Fails the case that LISTENER_FAILS names, whether or not the case has run.
struct Listener : testing::EmptyTestEventListener {
  void OnTestEnd(const testing::TestInfo &test) override {
    EXPECT_STRNE(getenv("LISTENER_FAILS"), test.name());
  }
};

// A case for each name in MORE_CASES, in the suite More.
struct More : testing::Test {
  void TestBody() override { step(testing::UnitTest::GetInstance()->current_test_info()->name()); }
};

// Sets the flags that a variable names, as a program's own `main` would.
void set_flags(const char *variable) {
  for (const std::string &flag : parts_of(variable)) {
    if (flag == "filter") GTEST_FLAG_SET(filter, "-B.*");
    if (flag == "fail_fast") GTEST_FLAG_SET(fail_fast, true);
    if (flag == "brief") GTEST_FLAG_SET(brief, true);
    if (flag == "color") GTEST_FLAG_SET(color, "yes");
    if (flag == "no_time") GTEST_FLAG_SET(print_time, false);
    if (flag == "repeat") GTEST_FLAG_SET(repeat, 2);
    if (flag == "shuffle") GTEST_FLAG_SET(shuffle, true);
    if (flag == "disabled") GTEST_FLAG_SET(also_run_disabled_tests, true);
  }
}

int main(int argc, char **argv) {
  puts("Running on some device.\n  Ready");
  for (const std::string &name : parts_of("MORE_CASES"))
    testing::RegisterTest("More", name.c_str(), nullptr, nullptr, __FILE__, __LINE__,
                          [] { return new More; });
  set_flags("BEFORE_INIT");
  testing::InitGoogleTest(&argc, argv);
  set_flags("AFTER_INIT");
  testing::AddGlobalTestEnvironment(new Global);
  auto &listeners = testing::UnitTest::GetInstance()->listeners();
  if (getenv("SILENT")) delete listeners.Release(listeners.default_result_printer());
  listeners.Append(new Listener);
  const int code = RUN_ALL_TESTS();
  return !GTEST_FLAG_GET(list_tests) && act("end") == "fail" ? 23 : code;
}
