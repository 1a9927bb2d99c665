/*
 * The summary of a recording that is still running. It lies where its profile will, as
 * JOB.STEP.NODE.ATTEMPT-PID.running with mode 0600, is replaced by a rename, and is removed once
 * the profile is there. Like a profile, it belongs to the user who owns its file.
 *
 * Its state is `running`, and its figures cover `wall_s` from `started_at`. That can be 15 minutes
 * behind, and differs between nodes. So divide by its own `wall_s`, never by the job's.
 */
#pragma once

#include "capture/live_files.h"
#include "store/summary.h"

/*
 * Has its `usage` and no `row.path` or signature. NULL if the file is gone, or holds no summary.
 * After `expires_s`, in Unix time, the recorder must have been killed: stop counting it then, even
 * though the file has not changed. It follows no link and does not block.
 */
struct run_summary *running_summary_read(const char *path, double *expires_s);
/* Both files exist for a moment, and for longer after a kill. Count only the finished one. */
bool running_summary_is_replaced(const struct run_summary *run, const struct run_summary *by);

/* The file's content. `fingerprint` is NULL if the recording could not be analysed. */
char *running_summary_text(const struct fingerprint *fingerprint, double expires_s);
