/* The budget overall and bin by bin. */
#include "analysis/study.h"

static double amount(const struct profile *profile, enum series series, int bin,
		     const char *absence)
{
	return absence ? NAN : fmax(profile->series[series][bin], 0);
}

static json_t *bin_rows(const struct study *study)
{
	const struct profile *profile = study->profile;
	const char *files = without_file_bytes(study), *sockets = without_socket_bytes(study);
	json_t *rows = json_array();
	double memory = NAN;

	for (int bin = 0; bin < profile->bins; bin++) {
		const struct bin_study *sums = &study->bins[bin];
		double width_s = bin_width_s(profile, bin);

		/* Memory is noted when it changes and at ticks, and a bin may have neither. */
		if (profile->series[SERIES_MEMORY][bin] >= 0)
			memory = profile->series[SERIES_MEMORY][bin];

		json_t *row = json_pack(
			"{s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "start_s",
			json_figure(bin_start_s(profile, bin)), "end_s",
			json_figure(bin_start_s(profile, bin + 1)), "cores_busy",
			json_figure(sums->running_s / width_s), "cores_working",
			json_figure(study->blurred ? NAN : sums->working_s / width_s),
			"memory_bytes", json_count(memory), "read_bytes",
			json_count(amount(profile, SERIES_READ, bin, files)), "write_bytes",
			json_count(amount(profile, SERIES_WRITTEN, bin, files)), "sent_bytes",
			json_count(amount(profile, SERIES_SENT, bin, sockets)), "received_bytes",
			json_count(amount(profile, SERIES_RECEIVED, bin, sockets)));

		budget_describe(&sums->budget, study->blurred, row);
		json_array_append_new(rows, row);
	}
	return rows;
}

/* Samples also stand for the bins that have none. Those would seem to hold nothing but waiting. */
static void return_running_time(struct study *study)
{
	struct budget all = {0};
	double estimated_s = 0;
	struct bin_study *end = study->bins + study->profile->bins;

	for (const struct bin_study *bin = study->bins; bin < end; bin++) {
		budget_add(&all, &bin->sampled, 1);
		estimated_s += bin->estimated_s;
	}
	for (struct bin_study *bin = study->bins; bin < end && budget_total(&all) > 0; bin++) {
		const struct budget *mix = budget_total(&bin->sampled) > 0 ? &bin->sampled : &all;
		double due_s = budget_total(&all) * bin->estimated_s / fmax(estimated_s, 1e-9);

		budget_add(&bin->budget, mix, due_s / budget_total(mix));
		budget_add(&bin->budget, &bin->sampled, -1);
		for (int part = 0; part < PART_COUNT; part++)
			bin->budget.seconds[part] = fmax(bin->budget.seconds[part], 0);
	}
}

void describe_timeline(struct study *study)
{
	json_t *fingerprint = study->fingerprint;
	const char *reason = study->blur_reason ?: "no process of an application was seen";
	struct budget budget = {0};

	for (int bin = 0; bin < study->profile->bins; bin++)
		budget_add(&budget, &study->bins[bin].budget, 1);
	budget_describe(&budget, study->blurred, fingerprint);
	legacy_set(fingerprint, "budget_s", json_figure(budget_total(&budget)));
	return_running_time(study);
	legacy_set(fingerprint, "timeline", bin_rows(study));
	if (!study->blurred && budget_total(&budget) > 0)
		describe_phases(study);
	legacy_explain(fingerprint, "bound", reason);
	legacy_explain(fingerprint, "budget", study->blurred || budget_total(&budget) <= 0 ? reason : study->without_samples ?: "no sample fell in the application's own code");
	legacy_explain(fingerprint, "phases", reason);
}
