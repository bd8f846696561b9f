# From ctest(1), the test properties in cmake-properties(7), and the GoogleTest module.
# `case(ACT NAME [SCRIPT])` adds a test that runs support/act.sh.
acts: {fail: 8, flaky: 6, abort: 1, segv: 1, kill: 0.5, term: 0.3}
features:
  base:
    paths: [build]
    files:
      CMakeLists.txt: "project(p NONE)\n"
      build/CMakeCache.txt: |
        CMAKE_PROJECT_NAME:STATIC=p
        CMAKE_HOME_DIRECTORY:INTERNAL=@ROOT@
      build/CTestTestfile.cmake: |
        function(case act name)
          add_test("${name}" /bin/sh "@ROOT@/.state/act" ${act} "${name}" "${ARGN}")
        endfunction()
        # What gtest_discover_tests writes for each case.
        function(discover name)
          add_test(${name} "@ROOT@/build/prog" --gtest_filter=${name} --gtest_also_run_disabled_tests)
          set_tests_properties(${name} PROPERTIES WORKING_DIRECTORY "@ROOT@/build"
            SKIP_REGULAR_EXPRESSION [==[\[  SKIPPED \]]==] ${ARGN})
        endfunction()
        case(@ACT@ first)
  will-fail:
    files:
      build/CTestTestfile.cmake: |
        case({{pass|fail|fail|exit3|abort|segv|term}} inverted)
        set_tests_properties(inverted PROPERTIES WILL_FAIL {{TRUE|ON|1|yes|OFF}})
  pass-expression:
    weight: 2
    files:
      build/CTestTestfile.cmake: |
        case(pass matched [[echo {{all good|all good|bad}} {{|>&2}} && {{true|exit 1|kill -ABRT $$}}]])
        set_tests_properties(matched PROPERTIES {{||WILL_FAIL ON}}
          PASS_REGULAR_EXPRESSION [[{{good|never;good|^all|good$|^good|l+ g.*d|GOOD}}]])
  fail-expression:
    weight: 2
    files:
      build/CTestTestfile.cmake: |
        case(pass scanned [[echo start && echo {{ERROR|fine}} {{|>&2}} && echo end]])
        set_tests_properties(scanned PROPERTIES {{||WILL_FAIL ON|PASS_REGULAR_EXPRESSION end}}
          FAIL_REGULAR_EXPRESSION [[{{ERROR|never;ERROR|^ERROR|start.ERROR|[^a-z]ERROR|t.*R.*d}}]])
  expression-dialect:
    weight: 2
    refusable: [REGULAR_EXPRESSION]
    files:
      build/CTestTestfile.cmake: |
        case(pass dialect [[echo '{{error d|error 7|aa|a{2} x|w: x|a]}}']])
        set_tests_properties(dialect PROPERTIES {{PASS|FAIL}}_REGULAR_EXPRESSION
          [=[{{error \d|a{2} x|a{2} ?|\w:|[[:alpha:]]|[\d]|7$|(a|d\b|e.*?r|(?i)ERROR}}]=])
  expression-in-odd-output:
    files:
      build/CTestTestfile.cmake: |
        case(pass buried [[{{seq 30000|printf '\377\376'|printf 'a\0b'|printf 'a\r\n'}} && printf 'ERROR\r\n' && seq {{1|30000}}]])
        set_tests_properties(buried PROPERTIES {{PASS|FAIL}}_REGULAR_EXPRESSION "ERROR{{|\n}}")
  skips:
    weight: 2
    files:
      build/CTestTestfile.cmake: |
        case(pass skipper [[echo {{Skipped|ran}} && {{true|exit 77|exit 1|kill -SEGV $$}}]])
        set_tests_properties(skipper PROPERTIES
          {{SKIP_RETURN_CODE 77|SKIP_RETURN_CODE 0|SKIP_REGULAR_EXPRESSION Skip}}
          {{||WILL_FAIL ON|FAIL_REGULAR_EXPRESSION Skip|PASS_REGULAR_EXPRESSION ran}})
  disabled:
    files:
      build/CTestTestfile.cmake: |
        case({{pass|fail}} off)
        set_tests_properties(off PROPERTIES DISABLED {{TRUE|1|FALSE}})
  timeout:
    weight: 0.5
    files:
      build/CTestTestfile.cmake: |
        # It logs nothing, since a busy machine may kill it first.
        add_test(hangs /bin/sh -c "echo good && sleep 100")
        set_tests_properties(hangs PROPERTIES TIMEOUT 0.2
          {{|WILL_FAIL ON|PASS_REGULAR_EXPRESSION good|SKIP_REGULAR_EXPRESSION good}})
  rare-properties:
    choose:
      PROPERTY: [TIMEOUT_SIGNAL_NAME SIGINT, PROCESSOR_AFFINITY ON, TIMEOUT_AFTER_MATCH "99;go",
                 TIMEOUT 0, COST 9, LABELS "slow;gpu", MEASUREMENT a=1, PROCESSORS 9]
    refusable: [TIMEOUT_SIGNAL_NAME, PROCESSOR_AFFINITY, TIMEOUT_AFTER_MATCH]
    files:
      build/CTestTestfile.cmake: |
        case(@ACT@ rare)
        set_tests_properties(rare PROPERTIES @PROPERTY@)
  environment:
    weight: 2
    env: {INHERITED: old}
    choose:
      CHANGE: ["set:new", "unset:", "reset:", "string_append:x", "string_prepend:x", "set:",
               "path_list_append:x", "path_list_prepend:x", "cmake_list_append:x", "unknown:x"]
    files:
      # The case's log line holds what it saw, so both runners must give it the same.
      build/CTestTestfile.cmake: |
        case(@ACT@ variables [[sh "$0" pass "saw ${INHERITED-nothing} ${OWN-nothing}"]])
        set_tests_properties(variables PROPERTIES
          ENVIRONMENT "{{OWN=1|OWN=a=b c|OWN=|OWN=1;INHERITED=mine|INHERITED=|OWN}}"
          ENVIRONMENT_MODIFICATION "{{OWN|INHERITED}}=@CHANGE@")
        case(@ACT@ no_variables [[test -z "$OWN"]])
  given-variables:
    files:
      build/CTestTestfile.cmake: |
        case(pass inherited [[sh "$0" pass "has $OPENBLAS_NUM_THREADS $PYTHONHASHSEED $CMAKE_CONFIG_TYPE"]])
        case(pass given [[test {{"$CTEST_INTERACTIVE_DEBUG_MODE"|"$HOME"|! -t 0|"$PWD" = @ROOT@/build}}]])
  working-directory:
    files:
      build/data/input.txt: "data\n"
      build/CTestTestfile.cmake: |
        case(pass moved "test -f input.txt")
        set_tests_properties(moved PROPERTIES
          WORKING_DIRECTORY {{@ROOT@/build/data|@ROOT@/build/data|data|@ROOT@/missing}})
  required-files:
    files:
      build/needed.txt: "data\n"
      build/CTestTestfile.cmake: |
        # It is never flaky: the own runner is spared a flake, which WILL_FAIL would make a pass.
        case({{pass|pass|fail|abort}} needy)
        set_tests_properties(needy PROPERTIES REQUIRED_FILES "{{needed.txt|needed.txt;none}}"
          {{||WILL_FAIL ON|WORKING_DIRECTORY /}})
  missing-program:
    files:
      build/CTestTestfile.cmake: |
        add_test(unbuilt {{@ROOT@/build/none|NOT_AVAILABLE|unit_NOT_BUILT|@ROOT@/CMakeLists.txt}})
        set_tests_properties(unbuilt PROPERTIES {{COST 1|WILL_FAIL ON|DISABLED ON|SKIP_RETURN_CODE 127}})
  subdirectory:
    files:
      build/CTestTestfile.cmake: "subdirs(sub)\n"
      build/sub/local: "#!/bin/sh\nexec sh @ROOT@/.state/act \"$@\"\n"
      build/sub/CTestTestfile.cmake: |
        case(@ACT@ below "test -f local")
        add_test(relative {{./local|local}} @ACT@ relative)
  namesakes:
    refusable: [twin]
    files:
      build/CTestTestfile.cmake: "subdirs(other)\ncase({{pass|fail}} twin)\n"
      build/other/CTestTestfile.cmake: "case({{pass|fail}} twin)\n"
  odd-names:
    files:
      build/CTestTestfile.cmake: |
        case(@ACT@ [=[{{a b|a*|a[1]|größe|a::b|a :: b|-x|a/b|<a&b>|(|first.*}}]=])
        case(@ACT@ {{First|first2|first/a|a}})
  arguments:
    files:
      build/CTestTestfile.cmake: |
        add_test(arguments /bin/sh -c [[sh @ROOT@/.state/act pass "got $# $1"]] sh {{""|"a;b"|"a b"|"*"|[[$HOME]]}} x)
  depends:
    weight: 2
    files:
      build/CTestTestfile.cmake: |
        case(@ACT@ dependent "{{test -f made|true}}")
        case(@ACT@ prerequisite "touch made")
        set_tests_properties(dependent PROPERTIES DEPENDS "prerequisite{{|;unknown}}"
          {{||REQUIRED_FILES made}})
  fixture:
    weight: 4
    files:
      build/CTestTestfile.cmake: |
        case(@ACT@ clean_up "rm -f database")
        case(@ACT@ uses_a "test -f database")
        case(@ACT@ uses_b "test -f database")
        case(@ACT@ set_up "touch database")
        set_tests_properties(set_up PROPERTIES FIXTURES_SETUP db)
        set_tests_properties(clean_up PROPERTIES FIXTURES_CLEANUP db)
        set_tests_properties(uses_a uses_b PROPERTIES FIXTURES_REQUIRED "db{{|;unknown}}")
  fixture-chain:
    weight: 2
    files:
      build/CTestTestfile.cmake: |
        case(@ACT@ uses_inner "test -f inner")
        case(@ACT@ set_up_inner "test -f outer && touch inner")
        case(@ACT@ set_up_outer "touch outer")
        case(@ACT@ clean_up_both "rm -f inner outer")
        set_tests_properties(set_up_outer PROPERTIES FIXTURES_SETUP outer)
        set_tests_properties(set_up_inner PROPERTIES FIXTURES_SETUP inner FIXTURES_REQUIRED outer)
        set_tests_properties(uses_inner PROPERTIES FIXTURES_REQUIRED inner)
        set_tests_properties(clean_up_both PROPERTIES FIXTURES_CLEANUP "inner;outer")
  fixture-that-does-not-run:
    files:
      build/CTestTestfile.cmake: |
        case(exit3 set_up_odd)
        case({{pass|fail}} uses_odd)
        set_tests_properties(set_up_odd PROPERTIES FIXTURES_SETUP odd
          {{DISABLED ON|SKIP_RETURN_CODE 3|WILL_FAIL ON|REQUIRED_FILES none}})
        set_tests_properties(uses_odd PROPERTIES FIXTURES_REQUIRED odd {{||DISABLED ON}})
  fixture-starts-a-server:
    files:
      build/CTestTestfile.cmake: |
        case(pass set_up_server [[sleep 100 >/dev/null 2>&1 & echo $! >server]])
        case(@ACT@ client [[grep -q 'State:.[RSD]' /proc/$(cat server)/status]])
        case(pass clean_up_server [[kill $(cat server)]])
        set_tests_properties(set_up_server PROPERTIES FIXTURES_SETUP server)
        set_tests_properties(client PROPERTIES FIXTURES_REQUIRED server)
        set_tests_properties(clean_up_server PROPERTIES FIXTURES_CLEANUP server)
  background-child:
    files:
      build/CTestTestfile.cmake: |
        case(pass parent [[(sleep 0.1 && echo late) &]])
        set_tests_properties(parent PROPERTIES {{PASS|FAIL}}_REGULAR_EXPRESSION late)
  locks:
    files:
      build/CTestTestfile.cmake: |
        case(@ACT@ holder_a "mkdir lock && sleep 0.05 && rmdir lock")
        case(@ACT@ holder_b "mkdir lock && sleep 0.05 && rmdir lock")
        set_tests_properties(holder_a holder_b PROPERTIES {{RESOURCE_LOCK gpu|RUN_SERIAL ON}})
  resource-groups:
    refusable: [RESOURCE_GROUPS, RESOURCE_SPEC_FILE]
    files:
      build/resources.json: |
        {"version": {"major": 1, "minor": 0}, "local": [{"gpus": [{"id": "0", "slots": 2}]}]}
      build/CTestTestfile.cmake: |
        {{|set(CTEST_RESOURCE_SPEC_FILE @ROOT@/build/resources.json)}}
        case(@ACT@ slots [[sh "$0" pass "has $CTEST_RESOURCE_GROUP_COUNT $CTEST_RESOURCE_GROUP_0_GPUS"]])
        set_tests_properties(slots PROPERTIES RESOURCE_GROUPS "{{gpus:1|2,gpus:1|gpus:3|fpgas:1}}")
  resource-packing:
    weight: 0.5
    refusable: [RESOURCE_SPEC_FILE]
    files:
      build/two.json: |
        {"version": {"major": 1, "minor": 0},
         "local": [{"gpus": [{"id": "0", "slots": 4}, {"id": "1", "slots": 3}]}]}
      build/CTestTestfile.cmake: |
        set(CTEST_RESOURCE_SPEC_FILE @ROOT@/build/two.json)
        case(@ACT@ packed "test $CTEST_RESOURCE_GROUP_COUNT = 3")
        set_tests_properties(packed PROPERTIES RESOURCE_GROUPS "gpus:3;2,gpus:2")
  custom-file:
    refusable: [CTEST_CUSTOM]
    files:
      build/CTestTestfile.cmake: "case({{pass|fail}} customized)\n"
      build/CTestCustom.cmake: |
        set(CTEST_CUSTOM_{{TESTS_IGNORE customized|PRE_TEST /bin/false|POST_TEST /bin/false}})
  discovered:
    weight: 4
    programs: {build/prog: google}
    files:
      build/prog.cases: |
        case @ACT@ Found.a
        case {{pass|pass|skip|exit0|quit0|exit1|print_skipped|fail_and_print_skipped|fail_then_skip}} Found.b
        case @ACT@ Inst/Found.c/0
        case fail Found.DISABLED_d
      build/CTestTestfile.cmake: |
        discover(Found.a)
        discover(Found.b {{|||WILL_FAIL ON|FAIL_REGULAR_EXPRESSION RUN}})
        discover(Inst/Found.c/0)
        discover(Found.DISABLED_d DISABLED TRUE)
  discovered-state:
    weight: 2
    programs: {build/prog: google}
    files:
      build/prog.cases: |
        case set FoundState.a
        case {{needs_clean|needs_clean|needs_set}} FoundState.b
        case @ACT@ FoundState.c
      build/CTestTestfile.cmake: |
        discover(FoundState.a)
        discover(FoundState.b)
        discover(FoundState.c)
  discovered-teardown:
    weight: 2
    programs: {build/prog: google}
    files:
      build/prog.cases: |
        case @ACT@ FoundTorn.a
        case @ACT@ FoundTorn.b
        case @ACT@ FoundWhole.a
        at {{fail teardown of FoundTorn|fail set-up of FoundTorn|fail global teardown|quit1 exit}}
      build/CTestTestfile.cmake: |
        discover(FoundTorn.a)
        discover(FoundTorn.b)
        discover(FoundWhole.a)
  discovered-leak:
    weight: 2
    programs: {build/prog: google-asan}
    env: {ASAN_OPTIONS: symbolize=0}
    files:
      build/prog.cases: |
        case @ACT@ FoundMemory.a
        case {{leak|leak|overflow}} FoundMemory.b
        case @ACT@ FoundMemory.c
      build/CTestTestfile.cmake: |
        discover(FoundMemory.a)
        discover(FoundMemory.b)
        discover(FoundMemory.c)
  discovered-with-variables:
    programs: {build/prog: google}
    files:
      build/prog.cases: |
        case needs_variable FoundVariable.a
        case needs_variable FoundVariable.b
      build/CTestTestfile.cmake: |
        discover(FoundVariable.a ENVIRONMENT WANTED=1)
        discover(FoundVariable.b {{|ENVIRONMENT WANTED=1}})
  discovered-but-gone:
    weight: 0.5
    programs: {build/prog: google}
    refusable: [FoundGone.b]
    files:
      build/prog.cases: "case @ACT@ FoundGone.a\n"
      build/CTestTestfile.cmake: "discover(FoundGone.a)\ndiscover(FoundGone.b)\n"
