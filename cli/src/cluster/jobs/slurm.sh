#!/bin/bash
#SBATCH --job-name=%%NAME%%
#SBATCH --ntasks=%%PEERS%%
#SBATCH --requeue
#SBATCH --open-mode=append
#
# Submit this with sbatch. Each task is a sparse peer, and the script itself is the feeder: it prints
# the report, and ends with the status of a replay. Every node must see the files below.
export PROGRAM=%%PROGRAM%%
export PLAN=%%PLAN%%
export STORE=%%STORE%%
SOURCES=(%%SOURCES%%)

# A member that is killed has Slurm start the job again, which goes on from the stores.
# Status 143 is SIGTERM, as from scancel.
member() {
  "$PROGRAM" cluster "$@" --store "$STORE"
  local status=$?
  if ((status > 128 && status != 143 && ${SLURM_RESTART_COUNT:-0} < 10)); then
    scontrol requeue "$SLURM_JOB_ID"
  fi
  return "$status"
}
export -f member

FABREPLAY_HOSTS=$(srun --label printenv SLURMD_NODENAME | sort -n | awk '{print $2}' | paste -sd,)
export FABREPLAY_HOSTS

srun bash -c 'member "$@"' member peer "$PLAN" --listen 0.0.0.0 >/dev/null &
member feed "$PLAN" "${SOURCES[@]}"
status=$?
"$PROGRAM" cluster stop "$PLAN" &>/dev/null
wait
exit "$status"
