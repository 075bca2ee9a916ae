#!/bin/sh
# Says of each faulty case of the tests whether `--sanitize=address` finds it, and compute-sanitizer.
cd "$(dirname "$0")"
count=0
while read -r program name; do
  (
    timeout 60 "./address-$program" "$name" bad 2>&1 | grep -q 'runtime error' && ours=found || ours=missed
    timeout 60 compute-sanitizer/compute-sanitizer --report-api-errors no --track-stream-ordered-races all \
      "./plain-$program" "$name" bad 2>&1 | grep -q 'ERROR SUMMARY: [1-9]' && peer=found || peer=missed
    printf '%-12s address: %-7s compute-sanitizer: %s\n' "$name" $ours $peer
  ) &
  [ $(((count += 1) % 8)) != 0 ] || wait
done <faults
wait
