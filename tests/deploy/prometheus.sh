#!/usr/bin/env bash
# A real Prometheus, with the example configuration, scrapes the coordinator and raises the alerts.
# shellcheck source=tests/deploy/machine.sh
source "$(dirname "$0")/machine.sh"
need prometheus promtool

make_secrets head
start_coordinator --stale-hours 48
cp $deploy/prometheus/*.yml .
cp /etc/fleetpeak/token fleetpeak-token
cp /etc/fleetpeak/ca.crt fleetpeak-ca.crt
exits 0 promtool check config prometheus.yml

# Faster, and with the rules turned on simulated cards. The second job has a wrong token.
sed -i 's/simulated="false"/simulated="true"/' alerts.yml
sed -i 's/scrape_interval: .*/scrape_interval: 1s/; s/scrape_timeout: .*/scrape_timeout: 1s/' prometheus.yml
stranger=$(sed -n 's/job_name: .*/job_name: stranger/; s/credentials_file: .*/credentials: wrong/; /job_name/,$p' \
  prometheus.yml)
printf '%s\nglobal: {evaluation_interval: 1s}\n' "$stranger" >>prometheus.yml
prometheus --config.file=prometheus.yml --storage.tsdb.path=data --web.listen-address=127.0.0.1:9090 \
  2>prometheus.log &

step "promtool accepts the metrics, of the coordinator and of a report"
fleet fleet.toml 'gpu[1-4]' gpu2:1:wrong_result gpu3:0:missing_gpu gpu4:0:gpu_busy
exits 1 fleetpeak run --simulate fleet.toml --expect-gpus 2 "${client[@]}" --format prometheus --output run.prom
curl -fsS --cacert fleetpeak-ca.crt -H "Authorization: Bearer $(<fleetpeak-token)" -o fleet.prom \
  https://head:7421/metrics
for metrics in run.prom fleet.prom; do
  expect 'fleetpeak_gpu_verdict\{' cat $metrics
  exits 0 promtool check metrics <$metrics
done

# query PROMQL JQ: one word for each series of the answer.
query() {
  curl -fsS http://127.0.0.1:9090/api/v1/query --data-urlencode "query=$1" |
    jq -r "[.data.result[] | $2] | sort | join(\" \")"
}

step "Prometheus scrapes with the token, and not without"
await '^fleetpeak=1 stranger=0$' query up '"\(.metric.job)=\(.value[1])"'
expect 401 curl -fsS http://127.0.0.1:9090/api/v1/targets
expect '^fail=1 pass=5 untested=1$' query 'count by (verdict) (fleetpeak_gpu_verdict)' \
  '"\(.metric.verdict)=\(.value[1])"'
expect '^0\.[7-9]' query 'min(fleetpeak_gpu_peak_ratio{test="fp32", host="gpu1"})' '.value[1]'

step "cards carry the UUID that dcgm-exporter joins by"
uuid=$(fleetpeak report "${client[@]}" --format json | jq -r '.nodes[] | select(.host == "gpu2") | .gpus[1].uuid' ||
  true)
expect "^GPU-.+" echo "$uuid"
expect "^$uuid$" query 'fleetpeak_gpu_verdict{verdict="fail"}' .metric.UUID

step "the failures fire, and the busy card does not"
await '^FleetpeakGpuFailed:gpu2:wrong_result FleetpeakNodeFailed:gpu3:missing_gpu$' \
  query 'ALERTS{alertstate="firing"}' '"\(.metric.alertname):\(.metric.host):\(.metric.code)"'

step "of a node that is only inspected, the node has an age and the cards have none"
fleet inspected.toml gpu5
exits 0 fleetpeak run --suite inspect --simulate inspected.toml "${client[@]}"
await '^gpu5$' query 'ALERTS{alertname="FleetpeakGpusNeverLoaded"}' .metric.host
expect '^fleetpeak_node_age_seconds$' query '{__name__=~".*_age_seconds", host="gpu5"}' .metric.__name__

step "the coordinator's absence is noticed"
kill "$coordinator"
wait "$coordinator"
await '^FleetpeakCoordinatorDown$' query ALERTS .metric.alertname
