#include "analysis/sections/timeline.h"

static double bytes_in_bin(const struct profile *profile, enum series series, int bin,
			   const char *absence)
{
	return absence ? NAN : fmax(profile->series[series][bin], 0);
}

static void list_bins(const struct profile *profile, const struct job_budget *budget,
		      struct uncounted_bytes uncounted, struct fingerprint_bin_list *rows)
{
	double memory_bytes = NAN;

	schema_start_list(rows);
	for (int bin = 0; bin < profile->bins; bin++) {
		struct fingerprint_bin *row = schema_append(fingerprint_bin, rows);
		const struct bin_budget *sums = &budget->bins[bin];
		double width_s = bin_width_s(profile, bin);

		/* Memory is recorded when it changes and at timer ticks. A bin may have neither. */
		if (profile->series[SERIES_MEMORY][bin] >= 0)
			memory_bytes = profile->series[SERIES_MEMORY][bin];
		row->start_s = bin_start_s(profile, bin);
		row->end_s = bin_start_s(profile, bin + 1);
		row->cores_busy = sums->running_s / width_s;
		row->cores_working = budget->ambiguous ? NAN : sums->working_s / width_s;
		row->memory_bytes = memory_bytes;
		row->read_bytes = bytes_in_bin(profile, SERIES_READ, bin, uncounted.files);
		row->write_bytes = bytes_in_bin(profile, SERIES_WRITTEN, bin, uncounted.files);
		row->sent_bytes = bytes_in_bin(profile, SERIES_SENT, bin, uncounted.sockets);
		row->received_bytes =
			bytes_in_bin(profile, SERIES_RECEIVED, bin, uncounted.sockets);
		row->bound = budget_to_shares(&sums->budget, budget->ambiguous, row->budget);
	}
}

const double *describe_timeline(const struct attribution *attribution,
				const struct job_budget *budget, struct uncounted_bytes uncounted,
				struct fingerprint *out)
{
	out->bound = budget_to_shares(&budget->total, budget->ambiguous, out->budget);
	out->budget_s = budget_total(&budget->total);
	for (int part = 0; part < PART_COUNT; part++)
		out->budget[part] = schema_rounded(out->budget[part]);
	list_bins(attribution->profile, budget, uncounted, &out->timeline);
	fingerprint_explain(out, bound, job_budget_absence(budget));
	fingerprint_explain(out, budget, job_budget_absence(budget) ?: attribution->absence);
	fingerprint_explain(out, budget, "no sample fell in the application's own code");
	return out->budget;
}
