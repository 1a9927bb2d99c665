#include "capture/probes/buffers.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "probes.skel.h"

#define NOTABLE_BYTES (1 << 20)
#define MIN_STEP_BYTES (2 << 20)
#define MAX_STEP_BYTES (1ULL << 40)
/* While buffers grow, they are walked each time they may have gained 1/N of their peak. */
#define STEPS_PER_PEAK 50
/* Otherwise the walks use at most 1/N of a core. */
#define PAUSE_PER_WALK 200
/* No alarm marks the end of a growth, so the walks continue for a while. */
#define AFTER_GROWTH_NS (300 * MILLISECOND_NS)
#define PAUSE_AFTER_GROWTH 10
#define STEP_COUNTS 256

static uint64_t walk(const struct loaded_probes *loaded, const page_reader_list *readers)
{
	AUTO_CLOSE int tasks = loader_iterate(loaded, HOOK_WALK, 1);
	struct buffer_count counts[STEP_COUNTS];
	uint64_t total = 0;

	loaded->object->bss->buffer_walk++;
	array_each (reader, readers)
		(*reader)->buffer_bytes = 0;
	for (ssize_t got = 1; tasks >= 0 && (got > 0 || (got < 0 && errno == EAGAIN));) {
		got = read(tasks, counts, sizeof(counts));
		for (size_t i = 0; i < MAX(got, 0) / sizeof(*counts); i++) {
			total += counts[i].bytes;
			array_each (reader, readers)
				if ((*reader)->recording == counts[i].recording)
					(*reader)->buffer_bytes += counts[i].bytes;
		}
	}
	return total;
}

bool buffers_are_due(const struct buffer_walks *walks, const struct loaded_probes *loaded)
{
	return walks->step_bytes && !loaded->object->bss->kernel_pages_alarm;
}

void buffers_read(struct buffer_walks *walks, const struct loaded_probes *loaded,
		  const page_reader_list *readers)
{
	if (!(loaded->attached & HOOK_BIT(HOOK_WALK)))
		return;

	uint64_t page = sysconf(_SC_PAGESIZE), pages = loaded->object->bss->kernel_pages;
	bool is_due = buffers_are_due(walks, loaded), has_grown = false;
	bool is_quiet = !is_due && pages == walks->seen_pages;

	walks->seen_pages = pages;
	if (is_due || walks->has_adopted ||
	    (MAX(walks->bytes, (pages - walks->walked_pages) * page) >= NOTABLE_BYTES &&
	     clock_now_ns() >= walks->pause_until_ns)) {
		int64_t before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

		walks->has_adopted = false;
		walks->walked_pages = pages;
		walks->bytes = walk(loaded, readers);
		has_grown = walks->bytes >= walks->max_bytes + NOTABLE_BYTES;
		walks->grown_ns = has_grown ? clock_now_ns() : walks->grown_ns;
		walks->pause_until_ns =
			clock_now_ns() + (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns) *
						 (clock_now_ns() < walks->grown_ns + AFTER_GROWTH_NS
							  ? PAUSE_AFTER_GROWTH
							  : PAUSE_PER_WALK);
	}
	if (has_grown || is_quiet)
		walks->max_bytes = walks->bytes;
	/*
	 * Pages that only pass through, as in any pipeline, trigger the alarm less and less often.
	 */
	if (has_grown || is_quiet || !walks->step_bytes)
		walks->step_bytes = MAX(walks->bytes / STEPS_PER_PEAK, MIN_STEP_BYTES);
	else if (is_due)
		walks->step_bytes = MIN(2 * walks->step_bytes, MAX_STEP_BYTES);
	loaded->object->bss->kernel_pages_alarm = pages + walks->step_bytes / page;
}
