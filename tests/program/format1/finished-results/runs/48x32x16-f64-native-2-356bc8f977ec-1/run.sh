#!/usr/bin/env bash
# One run of a scaling study, written by gridgemm-study.
cd /data/finished-results/runs/48x32x16-f64-native-2-356bc8f977ec-1 || exit
exec >log 2>&1 </dev/null
export PATH=/opt/gridgemm/bin:$PATH GRIDGEMM_RANKS=2 OPENBLAS_NUM_THREADS=1 CUDA_VISIBLE_DEVICES=0,1
trap 'exit 143' TERM # once the launcher has ended its ranks
trap 'rm -f -- *.h5*' EXIT

for range in $(sed -n 's/^Cpus_allowed_list://p' /proc/self/status | tr , ' '); do
  for ((cpu = ${range%-*}; cpu <= ${range#*-}; ++cpu)); do
    cat "/sys/devices/system/cpu/cpu$cpu/topology/thread_siblings_list" 2>/dev/null || echo "$cpu"
  done
done >cpus

gridgemm-local bench --shape=48x32x16 --no-baseline --type=f64 --math=native --report=report.json --backend=cpu --seconds=0 --repeats=1
echo $? >exit
