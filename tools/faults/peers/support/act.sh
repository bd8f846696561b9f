#!/bin/sh
# Usage: act ACT NAME [SCRIPT]. Logs that the case NAME has run, does ACT, and then runs SCRIPT.
state=$(dirname "$0")
printf '%s\t%s\t%s\n' $$ "$1" "$2" >>"$state/log"
case $1 in
fail) exit 1 ;;
exit3) exit 3 ;;
abort) kill -ABRT $$ ;;
segv) kill -SEGV $$ ;;
kill) kill -KILL $$ ;;
term) kill -TERM $$ ;;
hang) sleep 100 ;;
flaky)
  if ! grep -qxF -e all -e "$2" "$state/spent"; then
    printf '%s\n' "$2" >>"$state/spent"
    exit 1
  fi
  ;;
esac
eval "${3-}"
