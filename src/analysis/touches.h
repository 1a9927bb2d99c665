/* The touches of the application's own code, by address space. */
#pragma once

#include "analysis/locality.h"
#include "analysis/study.h"

/* With fewer, the spacing of pages is chance. */
#define FEWEST_TOUCHES 30

struct own_touch {
	int64_t process;
	const struct profile_touch *row;
};

typedef ARRAY(struct own_touch) touch_list;

static inline bool touch_is_blind(const struct own_touch *touch)
{
	return touch->row->pages[0] == UNKNOWN_PAGE;
}

/* Those in the interval, by process and then by time. */
touch_list touches_between(const struct study *study, double from_s, double to_s);
/* Where the run of one process's touches that starts at `first` ends. */
size_t touches_end_of_process(const touch_list *touches, size_t first);
struct locality touches_locality(const struct own_touch *touches, size_t count);
/* In bytes, and never more than the process had. */
double touch_reach(const struct study *study, const struct locality *locality,
		   const struct own_touch *touch, int page);
