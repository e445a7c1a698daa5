#!/usr/bin/env bash
# Runs the scenarios on each version set, and prints how many passed on each.
# Arguments, if any, are the sets to run, each as "MYSQL DEBEZIUM KAFKA".
set -uo pipefail
cd "$(dirname "$0")/.."
[ $# -gt 0 ] || set -- "5.7 1.9 3.9" "8.0 2.7 3.9" "8.0 3.7 4" "8.4 3.6 4" "9 3.7 4" "mariadb 3.7 4"
mkdir -p bin/matrix

status=0
echo "| MySQL | Debezium | Connect | Passed | Failed |"
echo "|---|---|---|---|---|"
for versions in "$@"; do
  read -r mysql debezium kafka <<<"$versions"
  # A test's name says what it needs. MHA 0.58 does not run on MySQL 8.4 and later.
  tags=lab,full
  case $mysql in
    5.7) unfit='^TestMySQL8' ;;
    8.0) unfit='^$' ;;
    mariadb) unfit='^Test(MySQL|MHA)' tags+=,mariadb ;;
    *) unfit='^TestMHA' ;;
  esac
  log=bin/matrix/$mysql-$debezium-$kafka.log
  LAB_MYSQL=$mysql LAB_DEBEZIUM=$debezium LAB_KAFKA=$kafka \
    go test -v -count=1 -parallel 4 -timeout 60m -tags "$tags" -skip "$unfit" ./lab/scenarios >"$log" 2>&1 ||
    { status=1; echo "failed: see $log" >&2; }
  echo "| $mysql | $debezium | $kafka | $(grep -c '^--- PASS' "$log") | $(grep -c '^--- FAIL' "$log") |"
done
exit $status
