#include "control/govern/readout.h"

#include "base/units.h"
#include "control/decision.h"
#include "formats/metrics.h"

static const char *why_null(const struct member *member, const struct gauge_period *period)
{
	if (member->untimed)
		return member->untimed;
	if (gauge_is_muddled(period, member->terms))
		return "requests overlap on its connections";
	return period->answers ? NULL : "it answered no request";
}

static double percentile(const struct member *member, const struct gauge_period *period,
			 double share)
{
	return why_null(member, period) ? NAN : responses_percentile(&period->responses, share);
}

void readout_add_metrics(const struct member *member, struct metric_set *set)
{
	const struct gauge *gauge = &member->gauge;
	const struct gauge_period *recent = &gauge->recent[!gauge->recent[0].seconds],
				  *whole = &gauge->whole;
	AUTO_FREE char *name = text_reversible(member->terms->name);
	const struct metric_row rows[] = {
		{{"running", "Whether the container is there to be governed.", 1},
		 !!member->controls.path},
		{{"quota_cores", "Its quota.", 1}, member->quota_cores},
		{{"wanted_cores", "What its controller asks for.", 1},
		 member->controller.wanted_cores},
		{{"goal_seconds", "Its goal for the response time.", 1}, member->terms->response_s},
		{{"response_median_seconds", "Over the last full 10 seconds.", 1},
		 percentile(member, recent, 0.5)},
		{{"response_p95_seconds", "Over the last full 10 seconds.", 1},
		 percentile(member, recent, 0.95)},
		{{"responses_total", "Requests that it answered.", 1},
		 member_why_untimed(member) ? NAN : whole->answers},
		{{"cpu_seconds_total", "CPU time that it used.", 1}, whole->used_s},
		{{"run_queue_wait_seconds_total",
		  "Its threads' wait for a CPU, throttling included.", 1},
		 whole->waited_s},
		{{"pressure_seconds_total", "Time in which some thread waited for a CPU.", 1},
		 whole->pressure_s},
		{{"throttled_seconds_total",
		  "The length of the periods in which it ran out of quota.", 1},
		 whole->throttled_s},
		{{"verdicts_total", "Periods that were held against its goal.", 1},
		 member->verdicts},
		{{"violations_total", "Those that missed it.", 1}, member->misses},
		{{"quota_changes_total", "How often its quota was set.", 1}, member->changes},
	};

	metrics_add_rows(set, "govern", rows, whole->seconds ? COUNT_OF(rows) : 1,
			 METRIC_LABELS("container", name));
}

void readout_log_summary(const struct member *member)
{
	const struct gauge_period *whole = &member->gauge.whole;
	const char *why = why_null(member, whole);
	double median_s = percentile(member, whole, 0.5), high_s = percentile(member, whole, 0.95);

	if (!whole->seconds)
		return;

	AUTO_FREE char *responses =
		why ? alloc_printf("no response time: %s", why)
		    : alloc_printf("%.0f responses, half within %s and 95%% within %s",
				   whole->answers, SECONDS_TEXT(median_s), SECONDS_TEXT(high_s));

	decision_log(member->terms->name, "summary",
		     json_pack("{s:o, s:o, s:o, s:s?, s:o, s:o, s:o, s:o}", "responses",
			       json_count(why ? NAN : whole->answers), "median_s",
			       json_figure(median_s), "p95_s", json_figure(high_s), "unavailable",
			       why, "cpu_s", json_figure(whole->used_s), "run_queue_wait_s",
			       json_figure(whole->waited_s), "pressure_s",
			       json_figure(whole->pressure_s), "throttled_s",
			       json_figure(whole->throttled_s)),
		     "in %s it used %s of CPU time; %s", SECONDS_TEXT(whole->seconds),
		     SECONDS_TEXT(whole->used_s), responses);
}
