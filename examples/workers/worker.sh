#!/bin/sh
# A Tickwheel worker that needs only curl and jq.
#
#   TICKWHEEL_URL=http://localhost:8080 TICKWHEEL_API_KEY=... sh worker.sh QUEUE
set -u

queue=${1:?name the queue to serve}
url=${TICKWHEEL_URL:-http://localhost:8080}/api/v1
key=${TICKWHEEL_API_KEY:?set it to a key with the role worker}
lease_seconds=${LEASE_SECONDS:-30}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'stopping=yes' INT TERM
# In a file, because other users can read a command's arguments.
printf 'Authorization: Bearer %s\n' "$key" >"$scratch/headers"

# Your work goes here. It gets the job's type, and its payload on stdin, and prints the result as JSON or nothing.
# With exec, the signal that ends a cancelled job reaches the program itself.
handle() {
    case $1 in
    greet) exec jq '{greeting: "Hello, \(.name)"}' ;;
    sleep) exec sleep "$(jq .seconds)" ;;
    *) echo "no handler for $1" >&2; return 1 ;;
    esac
}

# Posts stdin to a path and prints the status, which is 000 if the planner is away. The reply goes to the file $2.
post() {
    curl --silent --max-time 30 --header "@$scratch/headers" --header 'Content-Type: application/json' \
        --data-binary @- --output "$2" --write-out '%{http_code}' "$url$1"
}

# Extends the lease until the work ends. A 409 means that the job is no longer ours.
keep_lease() {
    while sleep $((lease_seconds < 3 ? 1 : lease_seconds / 3)); do
        status=$(jq -n --arg lease "$lease" "{lease_id: \$lease, lease_duration_secs: $lease_seconds}" |
            post "/jobs/$id/heartbeat" /dev/null)
        if [ "$status" = 409 ]; then
            kill "$work"
            return
        fi
    done
}

# Both complete and fail are safe to repeat.
report() {
    for _ in 1 2 3 4 5; do
        case $(post "/jobs/$id/$1" "$scratch/reply" <"$scratch/report") in
        200 | 409) return 0 ;;
        4*) return 1 ;;
        esac
        sleep 1
    done
}

run_job() {
    id=$(jq -r '.jobs[0].id' "$scratch/claim")
    lease=$(jq -r '.jobs[0].lease_id' "$scratch/claim")
    jq '.jobs[0].payload' "$scratch/claim" >"$scratch/payload"
    handle "$(jq -r '.jobs[0].type' "$scratch/claim")" <"$scratch/payload" >"$scratch/result" 2>"$scratch/error" &
    work=$!
    keep_lease &
    keeper=$!
    # A signal interrupts wait, and the job is then waited for again.
    while wait "$work"; code=$?; kill -0 "$work" 2>/dev/null; do :; done
    kill "$keeper" 2>/dev/null

    if [ "$code" = 0 ] &&
        jq -s --arg lease "$lease" '{lease_id: $lease, result: .[0]}' "$scratch/result" >"$scratch/report" &&
        report complete; then
        return
    fi
    [ "$code" = 0 ] && echo "the result is not JSON, or is too large" >"$scratch/error"
    tail -c 2000 "$scratch/error" |
        jq -Rs --arg lease "$lease" "{lease_id: \$lease, error: \"exit $code: \\(.)\"}" >"$scratch/report"
    report fail
}

until [ "${stopping:-}" ]; do
    status=$(jq -n --arg queue "$queue" --arg worker "$(uname -n)-$$" \
        "{queue_name: \$queue, worker_id: \$worker, lease_duration_secs: $lease_seconds, wait_seconds: 5}" |
        post /jobs/claim "$scratch/claim")
    case $status in
    200) [ "$(jq '.jobs | length' "$scratch/claim")" = 0 ] || run_job ;;
    4*) jq -r .message "$scratch/claim" >&2; exit 1 ;;
    *) sleep 1 ;;
    esac
done
