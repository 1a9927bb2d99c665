/* One run of a job: its script, log and profile, what was planned, and how it ended. */
#pragma once

#include "base/array.h"
#include "model/schema/document.h"
#include "store/folder.h"

#define RUN_SCHEMA 1
#define RUN_LOG "log"
#define RUN_PROFILE "job.whorl"
/* The script writes its exit code, its last step and its seconds there. */
#define RUN_STATUS "status"
#define RUN_CANCELLED "cancelled"
/* A trial's copy of the working folder lies there under its absolute path, so that .. stays. */
#define RUN_PRIVATE "private"
/* Of a first stage: whorl asks for a checkpoint, it is there, a link tells who goes on, and the job
 * has gone to another run. */
#define RUN_MOVE "move"
#define RUN_FROZEN "frozen"
#define RUN_OWNER "owner"
#define RUN_MOVED "moved"
#define OWNER_ORIGINAL "original"
#define OWNER_COPY "copy"
#define STATUS_MOVED 75

struct run_folder {
	char *path;
	json_t *record;
	bool has_ended, is_cancelled, has_moved;
	int exit_code, step;
	double elapsed_s;
};

typedef ARRAY(unsigned) run_numbers;

/* A job's runs are STEM.1, STEM.2 and so on. */
char *run_stem(const struct document *job);
/* What a run's record has as `job_file`: the path from its base. NULL for a pipe. */
char *run_job_file(const struct document *job);
/* Other job files may have runs of the same name. */
bool run_open_newest(struct run_folder *run, const struct document *job, struct error *error);
/* The newest comes first. */
run_numbers run_list_numbers(const char *stem);
/* The folder of the next run. With `makes` it is made, and no other run gets it. */
char *run_next_path(const char *stem, bool makes, struct error *error);

bool run_open(struct run_folder *run, const char *path, struct error *error);
/* Turns a first stage that has moved into the newest run that came of it. */
void run_follow_moves(struct run_folder *run);
/* Looks again whether it has ended. */
void run_refresh(struct run_folder *run);
bool run_write(const struct run_folder *run, const char *name, const char *text,
	       struct error *error);
bool run_save_record(const struct run_folder *run, struct error *error);
/* NULL if it left no profile that can be read. */
json_t *run_fingerprint(const struct run_folder *run);
/* Whether the link in a first stage's folder names that one. */
bool run_is_owned_by(const char *first_path, const char *owner);
/* Whether it failed by reaching the limit under that key of its record. */
bool run_met_limit(const struct run_folder *run, const char *key);
void run_close(struct run_folder *run);
