#!/bin/sh
# Starts four workers for one function, each as a Slurm job of its own:
#
#     export DANDORI_URL=https://dandori.example.com DANDORI_KEY=…
#     sbatch worker.sbatch render-gif
#
# Submit it from the folder that has the function's dandori.toml. Options before the file's name
# override those below, such as `--array=1-20 --gpus=1`. Give each job processors and memory for
# as many calls as the function's `concurrency`. docs/workers.md says more.
#
#SBATCH --job-name=dandori-worker
#SBATCH --array=1-4
#SBATCH --time=12:00:00
#SBATCH --output=dandori-worker-%A_%a.log
#
# The worker alone is told five minutes before the time limit, so that it takes no more calls and
# finishes those in hand. Make this longer than the longest call.
#SBATCH --signal=B:TERM@300

set -eu
function=${1:?name the function, as in: sbatch worker.sbatch NAME}
exec dandori worker --function "$function" --name "$SLURMD_NODENAME-job-$SLURM_JOB_ID"
