#include "capture/command_end.h"

#include <sys/param.h>

#include "base/clock.h"

/* Waking late by less than this, or this share of the run, changes no conclusion. */
#define TOLERANCE_NS (200 * MILLISECOND_NS)
#define TOLERATED_SHARE 0.02
#define SAME_TURN_NS (10 * MILLISECOND_NS)

void command_end_note_exit(struct command_end *end, int64_t time_ns)
{
	end->live_commands--;
	end->exit_ns = MAX(end->exit_ns, time_ns);
}

void command_end_note_poll(struct command_end *end, int64_t time_ns, int64_t next_ns)
{
	end->poll_before_ns = end->poll_ns;
	end->poll_ns = time_ns;
	end->next_poll_ns = next_ns;
}

int64_t command_end_exit_ns(const struct command_end *end)
{
	return end->exit_ns && !end->live_commands ? end->exit_ns : -1;
}

bool command_end_is_long_past(const struct command_end *end, int64_t time_ns)
{
	return end->ends_recording && command_end_exit_ns(end) >= 0 &&
	       time_ns > end->exit_ns + TOLERANCE_NS;
}

int64_t command_end_earliest_ns(const struct command_end *end, int64_t noticed_ns)
{
	/* The last poll may itself be the one that came late. */
	int64_t alive_ns =
		noticed_ns - end->poll_ns < SAME_TURN_NS ? end->poll_before_ns : end->poll_ns;
	int64_t tolerance_ns = MAX(TOLERANCE_NS, TOLERATED_SHARE * noticed_ns);

	return noticed_ns - alive_ns - tolerance_ns > end->next_poll_ns - end->poll_ns ? alive_ns
										       : -1;
}
