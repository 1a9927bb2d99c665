/* Waits for, queries and cancels a submitted run. */
#pragma once

#include "deploy/runs/run_folder.h"

const struct scheduler *run_scheduler(const struct run_folder *run);
enum queue_state run_queue_state(const struct run_folder *run);

/* From here on, a first SIGINT or SIGTERM only ends the current wait. */
void run_catch_interrupts(void);
bool run_is_interrupted(void);

/* Waits until it ends, or returns false at an interrupt. `echo`, if given, gets its log. */
bool run_await(struct run_folder *run, FILE *echo);
/* Waits for that long. Returns false if the run ends, or at an interrupt. */
bool run_pause(struct run_folder *run, double pause_s);
/* Waits until none of its processes is left. Only a second interrupt ends this wait. */
void run_await_cleanup(struct run_folder *run);
bool run_cancel(struct run_folder *run, struct error *error);
/* Copies its log from that offset on, and advances the offset. */
bool run_copy_log(const struct run_folder *run, long *offset, FILE *stream);
