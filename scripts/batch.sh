#!/usr/bin/env bash
# Run a routechoice command in N shards, then merge them.
#
#     batch.sh HOW N DIR COMMAND ARGUMENTS... [-- OPTIONS OF MERGE...]
#     batch.sh local 8 parts predict model.json roads pairs.csv -- --out paths.gpkg
#
# HOW is one of
#     local   the shards on this machine, JOBS at a time (by default one for each core)
#     slurm   submit the shards as a job array, and the merge as a job that waits for them
#     shard   one task of any job array whose indices run from 1 to N
#     merge   the merge alone
#
# After a failure or a kill, run the same line again: finished parts are kept in DIR.
set -euo pipefail

usage() {
    sed -n '2,/^set/s/^# \{0,1\}//p' "$0" >&2
    exit 2
}

[[ $# -ge 4 && $2 =~ ^[1-9][0-9]*$ ]] || usage
how=$1 shards=$2 folder=$3 subcommand=$4
again=("${@:2}")
shift 4
arguments=()
while [[ $# -gt 0 && $1 != -- ]]; do
    arguments+=("$1")
    shift
done
[[ ${#arguments[@]} -gt 0 ]] || usage
[[ $# -eq 0 ]] || shift

case $how in
local)
    # The index goes by the environment, so that xargs rewrites none of the user's arguments.
    seq "$shards" | xargs -n 1 -P "${JOBS:-$(getconf _NPROCESSORS_ONLN)}" \
        bash -c 'SHARD=${!#} exec bash "$0" shard "${@:1:$#-1}"' "$0" "${again[@]}" || {
        echo "A shard has failed, so nothing was merged. Mend the cause and run this again." >&2
        exit 1
    }
    exec routechoice merge "$folder" "$@"
    ;;
slurm)
    array=$(sbatch --parsable --array="1-$shards" "$0" shard "${again[@]}")
    # The answer is "JOB" or "JOB;CLUSTER".
    sbatch --dependency="afterok:${array%%;*}" --kill-on-invalid-dep=yes "$0" merge "${again[@]}"
    ;;
shard)
    index=${SHARD:-${SLURM_ARRAY_TASK_ID:-${PBS_ARRAY_INDEX:-${SGE_TASK_ID:-${LSB_JOBINDEX:-}}}}}
    exec routechoice "$subcommand" --threads "${SLURM_CPUS_PER_TASK:-1}" "${arguments[@]}" \
        --batch "$folder" --shard "${index:?set SHARD to the index of this task}/$shards"
    ;;
merge)
    exec routechoice merge "$folder" "$@"
    ;;
*)
    usage
    ;;
esac
