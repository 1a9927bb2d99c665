/* A run's life: from its plan to its end. */
#pragma once

#include "deploy/choices/plan.h"

/*
 * Makes the next folder of `stem`, fetches and builds, and hands the script to the scheduler.
 * `extra` goes into the record, and `fetched` is a folder for downloads; both may be NULL.
 */
bool submit_run(struct run_folder *run, const struct plan *plan, const char *stem,
		const json_t *extra, const char *fetched, struct error *error);
/* Asks the scheduler without submitting. The script lies in that run's folder for the while. */
bool submit_would_be_taken(const struct plan *plan, const struct run_folder *beside,
			   struct error *error);
/* From here on an interrupt ends no more than a wait. */
void submit_catch_interrupts(void);
bool submit_is_interrupted(void);
/* Until it is over, or an interrupt comes, for which it returns false. `echo` gets its log, if
 * given. */
bool submit_await(struct run_folder *run, FILE *echo);
bool submit_cancel(struct run_folder *run, struct error *error);
/* Its record, with its state and what it measured: what `--status --format json` prints. */
json_t *submit_describe(struct run_folder *run);
/* Copies its log from that offset on, which it advances. */
bool submit_copy_log(const struct run_folder *run, long *offset, FILE *stream);
/* Waits for that long. False if it is over, or an interrupt comes. */
bool submit_pause(struct run_folder *run, double pause_s);
/* Until the scheduler has nothing left of it. No interrupt ends this wait but a second. */
void submit_await_absence(struct run_folder *run);
