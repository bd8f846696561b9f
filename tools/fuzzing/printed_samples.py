"""Holds valid samples of what test programs and sanitizers print, or write to a file."""

NAMES = ["Sum.empty", "Sum.large", "Scan.half"]

GTEST_CONSOLE = """Note: Google Test filter = Sum.empty:Sum.large:Scan.half
Note: Randomizing tests' orders with a seed of 7 .
[==========] Running 3 tests from 2 test suites.
[----------] Global test environment set-up.
[----------] 2 tests from Sum
[ RUN      ] Sum.empty
[       OK ] Sum.empty (0 ms)
[ RUN      ] Sum.large
a.cpp:9: Failure
Expected equality
[  FAILED  ] Sum.large, where GetParam() = 4 (12 ms)
[----------] 2 tests from Sum (12 ms total)

[----------] 1 test from Scan, where TypeParam = half
[ RUN      ] Scan.half
a.cpp:20: Skipped
no fp16
[  SKIPPED ] Scan.half (0 ms)
[----------] Global test environment tear-down
[==========] 3 tests from 2 test suites ran. (13 ms total)
[  FAILED  ] Sum.large, where GetParam() = 4

 1 FAILED TEST
"""
GTEST_LISTING = "Sum.\n  empty\n  large  # GetParam() = 4\nScan/0.  # TypeParam = half\n  a-b\n"
_RAN = {"line": 5, "result": "COMPLETED", "timestamp": "2026-01-01T00:00:00Z", "time": "0.01s"}
GTEST_REPORT = {
    "testsuites": [
        {
            "name": "Sum",
            "testsuite": [
                {"name": "empty", **_RAN},
                {"name": "large", **_RAN, "failures": [{"failure": "a.cpp:9\n\xc3\xa9"}]},
            ],
        },
        {"name": "Scan", "testsuite": [{"name": "half", "skipped": [{"message": "a.cpp:2\nno"}]}]},
        {"name": "", "testsuite": [{"name": "", "failures": []}]},
    ]
}

CATCH2_XML = """<?xml version="1.0" encoding="UTF-8"?>
<Catch name="sums">
  <Group name="sums">
    <TestCase name="Sum.empty" tags="[a]" filename="a.cpp" line="3">
      <OverallResult success="true" durationInSeconds="1.2e-05"/>
    </TestCase>
    <TestCase name="Sum.large" filename="a.cpp" line="7">
      <Section name="one &amp; two" filename="a.cpp" line="8">
        <Expression success="false" type="CHECK" filename="a.cpp" line="9">
          <Original>a == 2</Original>
          <Expanded>1 == 2</Expanded>
        </Expression>
      </Section>
      <OverallResult success="false" durationInSeconds="0.5">
        <StdOut>printed &#233;</StdOut>
      </OverallResult>
    </TestCase>
    <TestCase name="Scan.half" filename="a.cpp" line="20">
      <FatalErrorCondition filename="a.cpp" line="20">SIGSEGV</FatalErrorCondition>
      <OverallResult success="false"/>
    </TestCase>
  </Group>
</Catch>
"""
CATCH2_NAMES = 'a, [b]\n"#first"\n*star\nexclude:me\nA long name\n'

CTS_LIST = """# Comment, with a comma
Basic,basic/test_basic
"Half, quick",half/test_half -w 'Sum.*',,
CL_DEVICE_TYPE_GPU, Images, images/test_images CL_FILTER_NEAREST all
Threads,basic/test_basic --num-worker-threads 2 Sum.empty
"""
CTS_CONSOLE = """Initializing random seed to 0.
Sum.empty...
Sum.empty passed
Sum.large...
ERROR: 1 is not 2
Sum.large FAILED
Scan.half...
Scan.half test not supported
FAILED 1 of 3 tests.
"""
CTS_RESULTS = {
    "cmd": "test_basic",
    "args": "-w",
    "results": {"Sum.empty": "pass", "Sum.large": "fail", "Scan.half": "skip"},
}

JUNIT = """<?xml version="1.0" encoding="UTF-8"?>
<testsuites xmlns="urn:a"><testsuite name="all">
<testcase classname="Sum" name="empty" time="0.5"><system-out>fine</system-out></testcase>
<testcase name="Sum.large"><failure message="1 &lt; 2"><![CDATA[here]]></failure></testcase>
<testcase name="Scan.half" status="notrun"><skipped/></testcase>
<error>outside</error>
</testsuite></testsuites>
"""
TAP = """TAP version 13
1..3
ok 1 - Sum.empty
not ok 2 - Sum.large # TODO later
  # got 1
ok 3 Scan.half # SKIP no \\# fp16
"""
JSON_LIST = {"run": {"tests": [{"name": name, "status": "ok"} for name in NAMES]}, "seed": 7}

COMPUTE_SANITIZER = """========= COMPUTE-SANITIZER
========= Invalid __global__ write of size 4 bytes
=========     at sum(int *)+0x70 in a.cpp:3
=========     by thread (1,0,0) in block (0,0,0)
=========
========= Target application returned an error
========= ERROR SUMMARY: 1 error
"""
DPCPP_SANITIZER = """====WARNING: DeviceSanitizer: data race on Global Memory
When write of size 4 at 0x7f0010 in kernel <sum> LID(0, 0, 0) GID(1, 0, 0)
  #0 T sycl::_V1::id<1>::get<std::pair<int, int>>(int) const a.hpp:3
====ERROR: DeviceSanitizer: out-of-bounds-access on Device USM (0x7f0020)
READ of size 4 at kernel <sum> LID(0, 0, 0) GID(8, 0, 0)
  #0 sum(int*) a.cpp:9
"""
