# From GoogleTest's primer, its advanced guide and --help. support/google.cpp reads prog.cases.
acts: {fail: 8, flaky: 6, skip: 2, throw: 1, abort: 1, segv: 1, kill: 0.5, term: 0.3, exit0: 1,
       exit1: 0.5, quit0: 0.5, quit3: 0.5, hang: 0.1}
features:
  base:
    programs: {prog: google}
    paths: [prog]
    files:
      prog.cases: |
        case @ACT@ Plain.first
        case @ACT@ Plain.second
        case @ACT@ Other.third
  more-cases:
    files:
      prog.cases: |
        case @ACT@ More.a
        case @ACT@ Plain.late
        case @ACT@ More.b
  environment:
    weight: 3
    files:
      prog.cases: "at {{fail|fail|fail|throw|abort|quit3}} global {{set-up|teardown|teardown}}\n"
  environment-skips:
    weight: 0.5
    files: {prog.cases: "at skip global set-up\n"}
  suite-set-up:
    weight: 2
    files:
      prog.cases: |
        case @ACT@ Shared.a
        case @ACT@ Shared.b
        at {{fail|fail|throw|skip|abort|exit0}} set-up of {{Shared|Plain}}
  suite-teardown:
    weight: 3
    files:
      prog.cases: |
        case @ACT@ Torn.a
        case @ACT@ Torn.b
        at {{fail|fail|throw|segv|quit1}} teardown of {{Torn|Plain|Other}}
  end-of-process:
    weight: 2
    files:
      prog.cases: "at {{fail end of main|quit1 exit|quit3 exit|abort exit|segv exit}}\n"
  case-spoils-exit:
    weight: 2
    files: {prog.cases: "case fail_at_exit {{Plain|Late}}.spoils\n"}
  fixture-of-a-case:
    files:
      prog.cases: |
        case {{fail_in_set_up|skip_in_set_up|fail_in_teardown|skip_then_fail|fail_then_skip}} Own.a
        case @ACT@ Own.b
  disabled:
    files:
      prog.cases: |
        case {{pass|fail}} Plain.DISABLED_a
        case {{pass|fail}} DISABLED_Suite.a
        case {{pass|fail}} Inst/DISABLED_Values.a/0
        case @ACT@ Plain.NOT_DISABLED_a
        case {{pass|fail}} DISABLED_Inst/Values.a/0
  also-run-disabled:
    refusable: [also_run_disabled]
    files:
      prog.cases: |
        case {{pass|fail}} Plain.DISABLED_wanted
        flag {{before|after}} --gtest_also_run_disabled_tests
  also-run-disabled-variable:
    refusable: [also_run_disabled]
    env: {GTEST_ALSO_RUN_DISABLED_TESTS: "1"}
    files: {prog.cases: "case {{pass|fail}} Other.DISABLED_wanted\n"}
  parameters:
    files:
      prog.cases: |
        case @ACT@ Inst/Values.a/0
        case @ACT@ Inst/Values.a/1
        case @ACT@ Inst/Values.a/10
        case @ACT@ Typed/0.a
  odd-names:
    files:
      prog.cases: |
        case @ACT@ Plain.first_too
        case @ACT@ plain.First
        case @ACT@ XPlain.first
        case @ACT@ Odd.{{größe|a.b|a b|a-b|a:b|a*|a?}}
        case @ACT@ Odd.a
  namesakes:
    weight: 0.5
    refusable: [Twin.same]
    files:
      prog.cases: |
        case {{pass|fail}} Twin.same
        case {{pass|fail}} Twin.same
  death-tests:
    files:
      prog.cases: |
        case {{death|death|fail_to_die}} SomeDeathTest.dies
        flag before --gtest_death_test_style={{fast|threadsafe}}
  output:
    weight: 2
    files:
      prog.cases: |
        case {{no_newline|bytes|flood|mute|chdir|fail_in_thread}} {{Plain|Loud}}.prints
        case @ACT@ Loud.after
  output-like-a-result:
    files:
      prog.cases: |
        case {{print_ok|print_failed|print_skipped|print_run}} Echo.a
        case {{pass|fail_and_print_ok|fail_and_print_skipped}} Echo.b
  banner:
    files: {prog.cases: "set banner {{Running main() from main.cc|Using device 0.|  indented}}\n"}
  listener-fails-a-case:
    files:
      prog.cases: |
        case checked Heard.checked
        set listener_fails checked
  no-printer:
    refusable: [printer, listener]
    files: {prog.cases: "set printer none\n{{|set report none}}\n"}
  looks-set-in-main:
    files:
      prog.cases: |
        flag {{before|after}} --gtest_{{brief=1|color=yes|print_time=0|output=xml:own.xml}}
  looks-in-variables:
    env: {"GTEST_{{BRIEF|COLOR|PRINT_TIME}}": "{{1|0}}", GTEST_OUTPUT: "{{|xml:own.xml|json}}"}
  filter-in-main:
    refusable: [filter]
    files:
      prog.cases: |
        case {{pass|fail}} Unwanted.a
        flag {{before|after}} --gtest_filter=-Unwanted.*
  filter-variable:
    weight: 0.5
    refusable: [GTEST_FILTER]
    env: {GTEST_FILTER: "-Hidden.*"}
    files: {prog.cases: "case {{pass|fail}} Hidden.a\n"}
  repeat-in-main:
    refusable: [repeat]
    files: {prog.cases: "flag {{before|after}} --gtest_repeat=2\n"}
  repeat-variable:
    weight: 0.5
    refusable: [repeat]
    env: {GTEST_REPEAT: "2"}
  shuffle:
    refusable: [shuffle]
    files:
      prog.cases: |
        flag {{before|after}} --gtest_shuffle
        flag before --gtest_random_seed={{7|8|9}}
  fail-fast:
    refusable: [fail_fast]
    traits: [stops early]
    files: {prog.cases: "flag {{before|after}} --gtest_fail_fast\n"}
  fail-fast-variable:
    weight: 0.5
    refusable: [fail_fast]
    traits: [stops early]
    env: {GTEST_FAIL_FAST: "1"}
  failures-are-fatal:
    refusable: [on_failure, catch_exceptions]
    files:
      prog.cases: "flag after --gtest_{{break_on_failure|throw_on_failure|catch_exceptions=0}}\n"
  ignores-arguments:
    weight: 0.3
    refusable: [gtest_list_tests, did not list]
    files: {prog.cases: "set arguments ignored\n"}
  launcher:
    weight: 1.5
    paths: [launch]
    files:
      launch: |
        #!/bin/sh
        export WANTED=1
        {{exec |}}@ROOT@/prog {{|--gtest_color=yes|--gtest_brief=1}} "$@"
      prog.cases: "case needs_variable Launched.a\n"
  launcher-with-a-check:
    paths: [check]
    files:
      check: |
        #!/bin/sh
        @ROOT@/prog "$@" || exit
        case "$*" in *list_tests*) exit ;; esac
        printf '0\toutside\tlauncher\n' >>@ROOT@/.state/log
        exit {{1|99}}
  working-directory:
    files:
      data.txt: "data\n"
      prog.cases: "case needs_file ReadsDeathTest.data\n"
  shared-state:
    weight: 1.5
    files:
      prog.cases: |
        case set State.a
        case @ACT@ State.b
        case {{needs_set|needs_clean}} {{State|Later}}.c
  teardown-checks-state:
    traits: [stateful end]
    files:
      prog.cases: |
        case set Dirty.a
        at needs_clean global teardown
  crash-before-a-teardown:
    traits: [stateful end]
    files:
      prog.cases: |
        case set Handles.opens
        case {{abort|exit1}} Handles.crashes
        case pass Handles.last
        at needs_clean global teardown
  sanitizer:
    weight: 3
    programs: {prog: google-asan}
    env: {ASAN_OPTIONS: "symbolize=0{{|:exitcode=23}}"}
    files: {prog.cases: "case {{leak|leak|leak|overflow|pass}} {{Plain|Memory}}.uses_memory\n"}
