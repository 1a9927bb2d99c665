/* The throttle level of the best-effort jobs. It rises quickly and falls slowly. */
#pragma once

#include <stdbool.h>

struct throttle_limits {
	double resctrl_share; /* of the last-level cache and the memory bandwidth */
	double cpu_share;     /* of the spare cores; 0 freezes the jobs */
};

/* All zeroes is the unthrottled state. */
struct throttle {
	int level;
	double calm_s; /* since the last missed goal or change of level */
	int relapses;  /* how often a goal was missed just after easing */
	bool was_eased;
};

/* Each returns whether the level changed. Without resctrl, the levels that need it are skipped. */
bool throttle_tighten(struct throttle *throttle, bool has_resctrl);
bool throttle_ease(struct throttle *throttle, double calm_s, bool has_resctrl);
struct throttle_limits throttle_limits(const struct throttle *throttle);
