# From lit's manual and LLVM's testing guide. `%act ACT NAME [SCRIPT]` runs support/act.sh.
acts: {fail: 8, flaky: 6, exit3: 1, abort: 1, segv: 1, kill: 0.5, term: 0.3, hang: 0.05}
features:
  base:
    paths: [s]
    files:
      s/lit.cfg.py: |
        import os, lit.formats
        config.name = "s"
        config.suffixes = [".test"]
        config.test_format = lit.formats.ShTest()
        config.available_features.update(["gpu", "target=x86_64-linux"])
        config.substitutions.append(("%act", "sh @ROOT@/.state/act"))
      s/first.test: "RUN: %act @ACT@ 's :: first.test'\n"
      s/second.test: "RUN: true\nRUN: %act @ACT@ 's :: second.test'\n"
  conditions:
    weight: 2
    files:
      s/condition.test: |
        {{REQUIRES|UNSUPPORTED}}: {{gpu|cpu|!gpu|gpu && !cpu|gpu, cpu|true|gpu &&|*}}
        RUN: %act @ACT@ 's :: condition.test'
  nothing-is-supported:
    weight: 0.5
    files: {s/lit.cfg.py: "config.unsupported = True\n"}
  xfail:
    weight: 2
    files:
      s/xfail.test: |
        XFAIL: {{*|*|gpu|cpu|cpu, gpu}}
        {{||ALLOW_RETRIES: 1}}
        RUN: %act {{pass|fail|fail|abort}} 's :: xfail.test'
  allow-retries:
    weight: 2
    files:
      s/retries.test: |
        ALLOW_RETRIES: {{1|2}}
        RUN: %act {{flaky|flaky|fail|pass}} 's :: retries.test'
  retries-in-config:
    files: {s/lit.cfg.py: "config.test_retry_attempts = 1\n"}
  broken-script:
    files:
      s/broken.test: |
        {{no commands|RUN: true \|RUN: echo 'open|RUN: no-such-command|ALLOW_RETRIES: x|RUN: cd none}}
  shell:
    weight: 2
    choose:
      COMMAND: ["false | true", "true | false", "not false", "not true", "false || true", "! false",
                "false ; true", "not --crash false", "echo a > %t && diff %t %s", "true &",
                "%if gpu %{ false %} %else %{ true %}", "cat < none", "env -u HOME true"]
    files:
      s/lit.cfg.py: "config.pipefail = {{True|True|False}}\n"
      s/shell.test: |
        RUN: @COMMAND@
        RUN: %act @ACT@ 's :: shell.test'
  external-shell:
    files:
      s/lit.cfg.py: "config.test_format = lit.formats.ShTest(True, force_execute_external=True)\n"
  preamble:
    files:
      s/lit.cfg.py: |
        config.test_format = lit.formats.ShTest(preamble_commands=["{{true|true|false}}"])
  define:
    files:
      s/define.test: |
        DEFINE: %{what} = fail
        {{REDEFINE: %{what} = pass|}}
        RUN: %act %{what} \
        RUN:   's :: define.test'
        END.
        RUN: false
  environment:
    weight: 2
    env: {NOT_PASSED: "1", LD_LIBRARY_PATH: /nowhere}
    choose:
      NAME: [OWN, NOT_PASSED, LD_LIBRARY_PATH, HOME, PWD, ONEAPI_DEVICE_SELECTOR, OCL_ICD_FILENAMES]
    files:
      s/lit.cfg.py: "config.environment['OWN'] = 'mine'\n"
      # The case's log line holds what it saw, so both runners must give it the same.
      s/variables.test: |
        RUN: %act pass 's :: variables.test' 'sh $0 pass "saw ${@NAME@-nothing}"'
  temporary-folder:
    weight: 2
    files:
      s/temporary.test: |
        RUN: %act pass 's :: temporary.test' 'test -d "$TMPDIR" && test "$TMPDIR" {{!= $(dirname @ROOT@)|= "$TMP"}}'
  temporary-files:
    files:
      s/one/same.test: "RUN: echo 1 > %t\nRUN: %act @ACT@ 's :: one/same.test'\nRUN: grep 1 %t\n"
      s/two/same.test: "RUN: echo 2 > %t\nRUN: %act @ACT@ 's :: two/same.test'\nRUN: grep 2 %t\n"
  state-of-the-shell:
    files:
      s/exports.test: |
        RUN: {{export LEFT=1|cd /|umask 077|ulimit -n 50}}
        RUN: %act @ACT@ 's :: exports.test'
      s/later.test: |
        RUN: %act pass 's :: later.test' 'sh $0 pass "later $LEFT $PWD $(umask) $(ulimit -n)"'
  local-config:
    weight: 2
    files:
      s/local/lit.local.cfg: |
        config.{{unsupported = True|suffixes = [".txt"]|excludes = ["a.test"]|available_features.add("x")}}
      s/local/a.test: "UNSUPPORTED: x\nRUN: %act @ACT@ 's :: local/a.test'\n"
      s/local/b.txt: "RUN: %act @ACT@ 's :: local/b.txt'\n"
  nested-suite:
    files:
      s/inner/lit.cfg.py: |
        import lit.formats
        config.name = "{{inner|s}}"
        config.suffixes = [".test"]
        config.test_format = lit.formats.ShTest()
      s/inner/first.test: "RUN: {{true|false}}\n"
    refusable: [first.test]
  config-complains:
    files:
      s/lit.cfg.py: "lit_config.{{warning|note|error|error|fatal}}('a planted complaint')\n"
    refusable: [a planted complaint]
  timeout-in-config:
    weight: 0.3
    files:
      s/slow/lit.local.cfg: "config.maxIndividualTestTime = 1\n"
      s/slow/hangs.test: "{{|XFAIL: *}}\nRUN: sleep 20\n"
  parallelism-group:
    files:
      s/lit.cfg.py: "lit_config.parallelism_groups['one'] = 1\nconfig.parallelism_group = 'one'\n"
      s/lock_a.test: "RUN: %act @ACT@ 's :: lock_a.test' 'mkdir lock && sleep 0.05 && rmdir lock'\n"
      s/lock_b.test: "RUN: %act @ACT@ 's :: lock_b.test' 'mkdir lock && sleep 0.05 && rmdir lock'\n"
  odd-names:
    choose: {NAME: [a b, größe, "a[1]", "a*", "a::b", "-x", First, first.test, "a,b", "{a,b} c"]}
    files: {s/@NAME@.test: "RUN: %act @ACT@ 's :: @NAME@.test'\n"}
  output:
    files:
      s/prints.test: |
        RUN: %act pass 's :: prints.test' '{{seq 50000|printf "\377\0"|echo PASS: s|cat}} && {{true|false}}'
  background-child:
    choose: {PIPE: [grep late, cat]}
    files:
      s/child.test: |
        RUN: %act pass 's :: child.test' '(sleep {{0.1|0.7}} && echo late) &' | @PIPE@
  own-format:
    files:
      s/format/lit.local.cfg: |
        import lit.formats, lit.Test
        config.test_format = lit.formats.{{ExecutableTest|ExecutableTest|FileBasedTest}}()
      s/format/script.test: "#!/bin/sh\nexec sh @ROOT@/.state/act @ACT@ 's :: format/script.test'\n"
  variables-of-lit:
    env: {"LIT_{{XFAIL|XFAIL_NOT|FILTER_OUT|UNSUPPORTED}}": chosen.test}
    files:
      s/chosen.test: "{{|XFAIL: *}}\nRUN: %act {{pass|fail}} 's :: chosen.test'\n"
  googletest-format:
    weight: 4
    programs: {s/unit/SomeTests: google}
    files:
      s/unit/lit.cfg.py: |
        import lit.formats
        config.name = "unit"
        config.test_format = lit.formats.GoogleTest(".", "Tests")
        config.test_source_root = config.test_exec_root = "@ROOT@/s/unit"
      s/unit/SomeTests.cases: |
        set lit_prefix unit :: ./SomeTests/
        case {{pass|fail|flaky}} Sum.a
        case {{pass|pass|skip|fail_at_exit}} Sum.b
        case fail Sum.DISABLED_c
        case pass Inst/Values.a/0
        {{|||at fail global teardown|at fail teardown of Sum}}
