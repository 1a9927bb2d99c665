/*
 * Determines when the command ended. The recorder may learn of it much later, as when it was
 * stopped.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Times count from the job's start. */
struct command_end {
	size_t live_commands; /* a step has one for each task */
	int64_t exit_ns;      /* of the last, by the kernel's record; or 0 */
	bool ends_recording;  /* no other command will join */
	int64_t poll_ns, poll_before_ns, next_poll_ns;
};

void command_end_note_exit(struct command_end *end, int64_t time_ns);
/* The recorder has just polled, and plans to poll again by `next_ns`. */
void command_end_note_poll(struct command_end *end, int64_t time_ns, int64_t next_ns);
/* Whether a recorder that was on time would have stopped counting by then. */
bool command_end_is_long_past(const struct command_end *end, int64_t time_ns);
/* By the kernel's record, or -1. */
int64_t command_end_exit_ns(const struct command_end *end);
/*
 * If the command may have ended well before that was noticed, returns the earliest possible time.
 * Otherwise -1.
 */
int64_t command_end_earliest_ns(const struct command_end *end, int64_t noticed_ns);
