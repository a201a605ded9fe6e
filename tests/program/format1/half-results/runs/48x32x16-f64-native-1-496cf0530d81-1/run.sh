#!/usr/bin/env bash
# One run of a scaling study, written by gridgemm-study.
cd /data/half-results/runs/48x32x16-f64-native-1-496cf0530d81-1 || exit
exec >log 2>&1 </dev/null
export PATH=/opt/gridgemm/bin:$PATH GRIDGEMM_RANKS=1 OPENBLAS_NUM_THREADS=1 CUDA_VISIBLE_DEVICES=0
trap 'exit 143' TERM # once the launcher has ended its ranks
trap 'rm -f -- *.h5*' EXIT

for range in $(sed -n 's/^Cpus_allowed_list://p' /proc/self/status | tr , ' '); do
  for ((cpu = ${range%-*}; cpu <= ${range#*-}; ++cpu)); do
    cat "/sys/devices/system/cpu/cpu$cpu/topology/thread_siblings_list" 2>/dev/null || echo "$cpu"
  done
done >cpus

gridgemm-local generate a.h5 --shape=48x16 --type=f64 --seed=1 --backend=cpu &&
  gridgemm-local generate b.h5 --shape=16x32 --type=f64 --seed=2 --backend=cpu &&
  gridgemm-local multiply a.h5 b.h5 --output=c.h5 --type=f64 --math=native --report=report.json --backend=cpu --machine=machine.toml
echo $? >exit
