#include "survey/steady_state.h"

#define SLICES 6
#define PASSES_IN_A_SLICE 8

bool steady_state_measure(struct readings *readings, timed_operation *pass, void *context,
			  size_t most_scale, double until_s)
{
	double first_s = survey_now_s(), now_s = first_s, slice_s = (until_s - first_s) / SLICES;
	double warming = 0;
	size_t scale = 1;

	do {
		double before_s = now_s;

		warming += pass(context, scale);
		now_s = survey_now_s();
		if (scale < most_scale && now_s - before_s < slice_s / PASSES_IN_A_SLICE)
			scale *= 2;
	} while (now_s < first_s + slice_s && !isnan(warming));
	if (isnan(warming))
		return false;
	/* If the warm-up used all the time, it is the only measurement. */
	if (now_s >= until_s)
		readings_add(readings, warming, now_s - first_s);
	while (now_s < until_s) {
		double start_s = now_s, work = 0;
		double end_s = until_s - now_s < 1.5 * slice_s ? until_s : now_s + slice_s;

		do
			work += pass(context, scale);
		while ((now_s = survey_now_s()) < end_s && !isnan(work));
		if (isnan(work))
			return false;
		readings_add(readings, work, now_s - start_s);
	}
	return true;
}
