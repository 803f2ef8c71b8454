#!/bin/sh
# Runs one job of Dandori's, and leaves files that tell how it went.
#
#   job.sh FOLDER WORKING_FOLDER FIRST_INDEX|- SECONDS|- =WORD...
#
# Each word of the command comes behind a `=`, since sbatch drops an argument that is only a colon.
dandori_position=${SLURM_ARRAY_TASK_ID:-0}
dandori_at=$1/$dandori_position dandori_folder=$1 dandori_code=$2 dandori_first=$3 dandori_seconds=$4
shift 4
for dandori_word do
    shift
    set -- "$@" "${dandori_word#=}"
done

# The local runner's locks come as standard input and output, and are held until this script ends.
exec 8<&0 9>&1 </dev/null >>"$dandori_at.log" 2>&1

# Only the first to make this file runs the command, even if the scheduler has the job twice.
(set -C && echo $$ >"$dandori_at.started") 2>/dev/null || exit 75
[ ! -e "$dandori_folder/cancelled" ] || exit 75

if [ "$dandori_first" != - ]; then
    export AWS_BATCH_JOB_ARRAY_INDEX=$((dandori_first + dandori_position))
    AWS_BATCH_JOB_ID=$AWS_BATCH_JOB_ID:$AWS_BATCH_JOB_ARRAY_INDEX
fi

dandori_kill_after_grace() {
    command -p sleep 30
    kill -s KILL -- -$$
}
if [ "$dandori_seconds" != - ]; then
    (
        command -p sleep "$dandori_seconds" || exit
        trap '' TERM
        : >"$dandori_at.late"
        kill -s TERM -- -$$
        dandori_kill_after_grace
    ) 8<&- 9>&- &
fi

dandori_end=exited
trap dandori_end=interrupted TERM
(cd "$dandori_code" && exec "$@") 8<&- 9>&-
dandori_status=$?
echo "$dandori_status $dandori_end" >"$dandori_at.ended"

# A command that was told to stop has not finished its work, however politely it left.
[ "$dandori_status $dandori_end" != "0 interrupted" ] || dandori_status=143
trap '' TERM
kill -s TERM -- -$$ 2>/dev/null

# A wrapper such as `sh train.sh` ends at the signal, while the program under it may ignore it.
if [ "$dandori_end" = interrupted ]; then
    (exec 8<&- 9>&- && dandori_kill_after_grace) &
fi
exit "$dandori_status"
