# From Catch2's docs and --help. support/catch.cpp reads prog.cases. Its order is random by default.
acts: {fail: 8, flaky: 6, skip: 2, throw: 1, abort: 1, segv: 1, kill: 0.5, term: 0.3, exit0: 1,
       exit1: 0.5, quit0: 0.5, quit3: 0.5, hang: 0.1}
features:
  base:
    programs: {prog: catch}
    paths: [prog]
    files:
      prog.cases: |
        flag before --rng-seed={{1|2|3|4}}
        case @ACT@ first
        case @ACT@ second ~ [fast]
        case @ACT@ the third ~ [fast][gpu]
  hidden:
    files:
      prog.cases: |
        case {{pass|fail}} hidden ~ {{[.]|[.slow]|[gpu][.]}}
        case {{pass|fail}} {{First|first too|benchmark}} ~ {{[.]|[!benchmark]}}
  expected-failures:
    weight: 2
    files:
      prog.cases: "case {{pass|fail|throw|skip}} expected ~ [!{{mayfail|shouldfail}}]\n"
  special-tags:
    files:
      prog.cases: "case @ACT@ tagged ~ {{[!throws]|[!nonportable]|[#file]|[a b]|[first]}}\n"
  sections:
    weight: 2
    files:
      prog.cases: "case {{sections|fail_first_section|fail_inner_section|skip_section}} parts\n"
  generators:
    files: {prog.cases: "case {{generator|fail_generator}} generated\n"}
  assertions:
    files: {prog.cases: "case {{warn|nofail|no_assertion|fail_then_skip|skip}} asserts\n"}
  warn-of-no-assertions:
    refusable: [NoAssertions]
    files:
      prog.cases: |
        case no_assertion empty
        flag {{before|after}} --warn=NoAssertions
  odd-names:
    weight: 3
    files:
      prog.cases: |
        case @ACT@ {{a, b|[x] y|a*|*|~not|-x|--help|a\b|"quoted"|#1|a<b>&c|größe|exclude:first|a::b}}
        case @ACT@ {{first*|*first|first, second|first [fast]|a  b|the|Scenario: x|ends\}}
  long-name:
    weight: 0.5
    files:
      prog.cases: >
        case @ACT@ a name that is much longer than the eighty columns at which the console reporter
        would wrap it in a listing
  names-differ-in-case:
    refusable: [twin]
    files:
      prog.cases: |
        case @ACT@ twin
        case @ACT@ TWIN
  namesakes:
    refusable: [same]
    namesakes: [same]
    files:
      prog.cases: |
        case {{pass|fail}} same ~ [one]
        case {{pass|fail}} same ~ {{[two]|[two][.]}}
  listener:
    weight: 2
    files: {prog.cases: "at {{abort|quit1|quit3|throw}} {{start|end|end}} of run\n"}
  end-of-process:
    weight: 2
    files:
      prog.cases: "at {{fail end of main|quit1 exit|quit3 exit|abort exit|segv exit}}\n"
  case-spoils-exit:
    weight: 2
    files: {prog.cases: "case fail_at_exit spoils\n"}
  output:
    weight: 2
    files:
      prog.cases: |
        case {{no_newline|bytes|flood|mute|chdir|print_xml|fail_and_print_xml}} prints
  banner:
    files: {prog.cases: "set banner {{Using device 0.|<device id=0>|a & b}}\n"}
  seed:
    files:
      prog.cases: |
        flag {{before|after}} --rng-seed=42
        case {{needs_seed|fail_with_seed}} seeded
  abort:
    refusable: [--abort, abortAfter]
    traits: [stops early]
    files: {prog.cases: "flag {{before|after}} --abort\n"}
  options-in-main:
    refusable: [reporter]
    files:
      prog.cases: |
        flag before {{--success|--durations=yes|--reporter=compact|--invisibles|--order=lex}}
  launcher:
    paths: [launch]
    files:
      launch: |
        #!/bin/sh
        export WANTED=1
        {{exec |}}@ROOT@/prog {{|--success|--colour-mode=ansi}} "$@"
      prog.cases: "case needs_variable launched\n"
  launcher-selects:
    weight: 0.5
    refusable: [unwanted, filter]
    paths: [select]
    files:
      select: |
        #!/bin/sh
        exec @ROOT@/prog '~[unwanted]' "$@"
      prog.cases: "case {{pass|fail}} not this ~ [unwanted]\n"
  shared-state:
    weight: 1.5
    files:
      prog.cases: |
        flag before --order=decl
        case set state b
        case {{needs_set|needs_clean}} state a
  sanitizer:
    weight: 3
    programs: {prog: catch-asan}
    env: {ASAN_OPTIONS: "symbolize=0{{||:exitcode=42|:exitcode=4}}"}
    files: {prog.cases: "case {{leak|leak|leak|overflow|pass}} uses memory\n"}
