#include "capture/ending.h"

#include <sys/param.h>

#include "base/clock.h"

/* Waking late by less than this, or this share of the run, changes no conclusion. */
#define TOLERANCE_NS (200 * MILLISECOND_NS)
#define TOLERATED_SHARE 0.02
#define SAME_TURN_NS (10 * MILLISECOND_NS)

void ending_note_exit(struct ending *ending, int64_t time_ns)
{
	ending->live_commands--;
	ending->exit_ns = MAX(ending->exit_ns, time_ns);
}

void ending_note_look(struct ending *ending, int64_t time_ns, int64_t next_ns)
{
	ending->look_before_ns = ending->look_ns;
	ending->look_ns = time_ns;
	ending->next_look_ns = next_ns;
}

int64_t ending_exit_ns(const struct ending *ending)
{
	return ending->exit_ns && !ending->live_commands ? ending->exit_ns : -1;
}

bool ending_is_long_past(const struct ending *ending, int64_t time_ns)
{
	return ending->ends_recording && ending_exit_ns(ending) >= 0 &&
	       time_ns > ending->exit_ns + TOLERANCE_NS;
}

int64_t ending_earliest_ns(const struct ending *ending, int64_t noticed_ns)
{
	/* The last look may itself be the late one. */
	int64_t alive_ns = noticed_ns - ending->look_ns < SAME_TURN_NS ? ending->look_before_ns
								       : ending->look_ns;
	int64_t tolerance_ns = MAX(TOLERANCE_NS, TOLERATED_SHARE * noticed_ns);

	return noticed_ns - alive_ns - tolerance_ns > ending->next_look_ns - ending->look_ns
		       ? alive_ns
		       : -1;
}
