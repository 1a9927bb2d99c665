#include "control/colocate/throttle.h"

#include "base/alloc.h"

#define FIRST_CPU_LEVEL 3
#define EASE_AFTER_S 1
/* Each relapse doubles the wait before easing, so a harmful job is retried less and less often. */
#define MOST_RELAPSES 6

static const struct throttle_limits levels[] = {{1, 1},	     {0.5, 1},	 {0.1, 1}, {0.1, 0.5},
						{0.1, 0.25}, {0.1, 0.1}, {0.1, 0}};

bool throttle_tighten(struct throttle *throttle, bool has_resctrl)
{
	throttle->relapses += throttle->was_eased && throttle->relapses < MOST_RELAPSES;
	throttle->was_eased = false;
	throttle->calm_s = 0;
	if (throttle->level == COUNT_OF(levels) - 1)
		return false;
	throttle->level = throttle->level || has_resctrl ? throttle->level + 1 : FIRST_CPU_LEVEL;
	return true;
}

bool throttle_ease(struct throttle *throttle, double calm_s, bool has_resctrl)
{
	throttle->calm_s += calm_s;
	if (throttle->calm_s < EASE_AFTER_S << throttle->relapses)
		return false;
	throttle->calm_s = 0;
	throttle->relapses -= throttle->was_eased && throttle->relapses;
	throttle->was_eased = throttle->level || throttle->relapses;
	if (!throttle->level)
		return false;
	throttle->level =
		throttle->level > FIRST_CPU_LEVEL || has_resctrl ? throttle->level - 1 : 0;
	return true;
}

struct throttle_limits throttle_limits(const struct throttle *throttle)
{
	return levels[throttle->level];
}
