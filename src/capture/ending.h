/* When the command ended. The recorder may learn of it much later, as when it was stopped. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Times count from the job's start. */
struct ending {
	size_t live_commands; /* a step has one for each task */
	int64_t exit_ns;      /* of the last, by the kernel's record; or 0 */
	bool ends_recording;  /* no other command will join */
	int64_t look_ns, look_before_ns, next_look_ns;
};

void ending_note_exit(struct ending *ending, int64_t time_ns);
/* The recorder was awake, and means to be again by `next_ns`. */
void ending_note_look(struct ending *ending, int64_t time_ns, int64_t next_ns);
/* Whether a recorder that was on time would have stopped counting by then. */
bool ending_is_long_past(const struct ending *ending, int64_t time_ns);
/* By the kernel's record, or -1. */
int64_t ending_exit_ns(const struct ending *ending);
/* If the end may have been well before it was noticed: the earliest that it can have been. Or -1.
 */
int64_t ending_earliest_ns(const struct ending *ending, int64_t noticed_ns);
