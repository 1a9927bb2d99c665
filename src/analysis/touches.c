#include "analysis/touches.h"

#include "base/clock.h"

#define CLOSE_PAGES 4096

static int compare_touches(const void *first, const void *second)
{
	const struct own_touch *a = first, *b = second;

	return ORDER(a->process, b->process) ?: ORDER(a->row, b->row);
}

touch_list touches_between(const struct study *study, double from_s, double to_s)
{
	touch_list touches = {0};

	array_each (row, &study->profile->touches) {
		int64_t process = process_of(study->profile, row->thread)->id;

		if (seconds(row->time_ns) >= from_s && seconds(row->time_ns) < to_s &&
		    is_own_code(study, row->stack) && !study->processes[process].is_launcher)
			array_push(&touches, {process, row});
	}
	array_sort(&touches, compare_touches);
	return touches;
}

size_t touches_end_of_process(const touch_list *touches, size_t first)
{
	size_t end = first;

	while (end < touches->count && touches->items[end].process == touches->items[first].process)
		end++;
	return end;
}

static bool are_close(uint64_t page, uint64_t other)
{
	return other > UNKNOWN_PAGE && (page > other ? page - other : other - page) < CLOSE_PAGES;
}

/*
 * A stencil or an unrolled copy uses neighbouring pages together. They are no independent draws,
 * and would make the data seem densely sampled, so each such group gives one page, in turn.
 */
static bool stands_for_group(const uint64_t *pages, int index, size_t turn)
{
	size_t place = 0, size = 1;

	for (int other = 0; other < TOUCH_PAGES; other++) {
		size += other != index && are_close(pages[index], pages[other]);
		place += other < index && are_close(pages[index], pages[other]);
	}
	return turn % size == place;
}

struct locality touches_locality(const struct own_touch *touches, size_t count)
{
	struct locality locality = {0};

	for (size_t i = 0; i < count; i++)
		for (int page = 0; page < TOUCH_PAGES; page++)
			if (touches[i].row->pages[page] > UNKNOWN_PAGE &&
			    stands_for_group(touches[i].row->pages, page, i))
				locality_add(&locality, touches[i].row->pages[page]);
	locality_estimate(&locality);
	return locality;
}

double touch_reach(const struct study *study, const struct locality *locality,
		   const struct own_touch *touch, int page)
{
	uint64_t number = touch->row->pages[page];

	return number > UNKNOWN_PAGE
		       ? fmin(locality_reach(locality, number) * TOUCH_PAGE_BYTES,
			      study->profile->processes.items[touch->process - 1].resident_bytes)
		       : 0;
}
