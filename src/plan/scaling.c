#include "plan/scaling.h"

#include "plan/linear.h"
#include "plan/time_model.h"

#define MOST_RANKS 1e7
#define LEAST_EXPONENT 0.25
#define GREATEST_EXPONENT 4
#define EXPONENT_STEP 0.01
#define POOR_FIT 0.15
/* The standard deviation that each doubling beyond the measured runs adds. */
#define DOUBLING_SPREAD 0.1

struct scaling_range {
	double least_ranks, most_ranks, least_size, greatest_size;
	bool has_middle_ranks;
};

static struct scaling_range range_of(const struct scaling_point *points, size_t count)
{
	struct scaling_range range = {INFINITY, 0, INFINITY, 0, false};

	for (size_t i = 0; i < count; i++) {
		range.least_ranks = fmin(range.least_ranks, points[i].ranks);
		range.most_ranks = fmax(range.most_ranks, points[i].ranks);
		range.least_size = fmin(range.least_size, points[i].size);
		range.greatest_size = fmax(range.greatest_size, points[i].size);
	}
	for (size_t i = 0; i < count; i++)
		range.has_middle_ranks |=
			points[i].ranks > range.least_ranks && points[i].ranks < range.most_ranks;
	return range;
}

static double term_value(enum scaling_term term, double ranks, double size, double exponent)
{
	if (term == TERM_COMMUNICATION)
		return log2(ranks);
	return pow(size, exponent) / (term == TERM_PARALLEL ? ranks : 1);
}

double scaling_time_s(const struct scaling_model *model, double ranks, double size)
{
	double sum = 0;

	for (int term = 0; term < TERM_COUNT; term++)
		sum += model->seconds[term] * term_value(term, ranks, size, model->exponent);
	return sum;
}

/* Fits relative errors, or the slowest run would dominate. `terms` has a bit for each term. */
static struct scaling_model fit_terms(const struct scaling_point *points, size_t count,
				      unsigned terms, double exponent)
{
	size_t width = __builtin_popcount(terms);
	struct scaling_model model = {.exponent = exponent};
	AUTO_FREE double *cells = alloc_zeroed(count, width * sizeof(double));
	AUTO_FREE double *ones = alloc_zeroed(count, sizeof(double));
	double solved[TERM_COUNT], *cell = cells;

	for (size_t i = 0; i < count; i++)
		ones[i] = 1;
	for (int term = 0; term < TERM_COUNT; term++)
		for (size_t i = 0; terms >> term & 1 && i < count; i++)
			*cell++ = term_value(term, points[i].ranks, points[i].size, exponent) /
				  points[i].wall_s;
	model.squares = linear_fit(cells, width, count, ones, solved);
	for (int term = 0, column = 0; term < TERM_COUNT; term++) {
		model.seconds[term] = terms >> term & 1 ? solved[column++] : 0;
		model.squares = model.seconds[term] >= 0 ? model.squares : INFINITY;
	}
	return model;
}

struct scaling_model scaling_fit(const struct scaling_point *points, size_t count)
{
	struct scaling_range range = range_of(points, count);
	unsigned allowed = 1U << TERM_SERIAL |
			   (range.most_ranks > range.least_ranks) << TERM_PARALLEL |
			   range.has_middle_ranks << TERM_COMMUNICATION;
	bool has_sizes = range.greatest_size > range.least_size;
	int steps = has_sizes ? (GREATEST_EXPONENT - LEAST_EXPONENT) / EXPONENT_STEP : 0;
	struct scaling_model best = {.squares = INFINITY};

	for (int step = 0; step <= steps; step++)
		for (unsigned terms = 1; terms <= allowed; terms++) {
			if (terms & ~allowed ||
			    (size_t)__builtin_popcount(terms) + has_sizes > count)
				continue;

			struct scaling_model model =
				fit_terms(points, count, terms,
					  has_sizes ? LEAST_EXPONENT + step * EXPONENT_STEP : 0);

			best = model.squares < best.squares ? model : best;
		}
	return best;
}

static double efficiency_at(const struct scaling_model *model, double base_ranks, double ranks,
			    double size)
{
	return base_ranks * scaling_time_s(model, base_ranks, size) /
	       (ranks * scaling_time_s(model, ranks, size));
}

double scaling_most_ranks(const struct scaling_model *model, double base_ranks, double size,
			  double efficiency)
{
	double low = base_ranks, high = MOST_RANKS;

	if (efficiency_at(model, base_ranks, high, size) >= efficiency)
		return NAN;
	while (high - low > 1) {
		double middle = floor((low + high) / 2);

		*(efficiency_at(model, base_ranks, middle, size) >= efficiency ? &low : &high) =
			middle;
	}
	return low;
}

static double doublings_beyond(double value, double least, double greatest)
{
	return fmax(log2(fmax(value / greatest, least / value)), 0);
}

static bool check_wanted(const scaling_points *points, const struct scaling_range *range,
			 struct scaling_point wanted, struct error *error)
{
	bool has_ranks = range->most_ranks > range->least_ranks;
	bool has_sizes = range->greatest_size > range->least_size;

	if (!has_ranks && (!has_sizes || wanted.ranks != range->most_ranks)) {
		error_set(error, "every run has %g rank%s", range->most_ranks,
			  range->most_ranks == 1 ? "" : "s");
		return error_remedy(error, "Add runs with other numbers of ranks. Three or more "
					   "different numbers work best.");
	}
	if (!has_sizes && wanted.size != range->greatest_size) {
		error_set(error, "every run has the same input size");
		return error_remedy(error, "Give each run's size with --input-sizes.");
	}
	if (has_ranks && has_sizes && points->count < 4) {
		error_set(error,
			  "%zu runs are too few to separate the effect of ranks from that of input "
			  "size",
			  points->count);
		return error_remedy(
			error, "Give at least four runs, and vary only one of the two at a time.");
	}
	return true;
}

bool scaling_predict(const scaling_points *points, struct scaling_point wanted, double efficiency,
		     struct scaling_prediction *out, struct error *error)
{
	struct scaling_range range = range_of(points->items, points->count);
	bool has_ranks = range.most_ranks > range.least_ranks;

	wanted.ranks = either(wanted.ranks, range.most_ranks);
	wanted.size = either(wanted.size, range.greatest_size);
	if (!check_wanted(points, &range, wanted, error))
		return false;

	/* Sizes are normalized, so that the terms are those at the wanted size. */
	AUTO_FREE struct scaling_point *scaled =
		alloc_copy(points->items, points->count * sizeof(*scaled));

	for (size_t i = 0; i < points->count; i++)
		scaled[i].size /= wanted.size;

	struct scaling_model model = scaling_fit(scaled, points->count);
	double doublings = doublings_beyond(wanted.ranks, range.least_ranks, range.most_ranks) +
			   doublings_beyond(wanted.size, range.least_size, range.greatest_size);
	double spread = sqrt(pow(RUN_SPREAD, 2) + pow(DOUBLING_SPREAD * doublings, 2) +
			     model.squares / fmax(points->count - (double)TERM_COUNT, 1));
	double wall_s = scaling_time_s(&model, wanted.ranks, 1),
	       factor = exp(INTERVAL_DEVIATIONS * spread);
	bool is_at_limit =
		model.exponent && (model.exponent < LEAST_EXPONENT + EXPONENT_STEP / 2 ||
				   model.exponent > GREATEST_EXPONENT - 2 * EXPONENT_STEP);

	*out = (struct scaling_prediction){
		.ranks = wanted.ranks,
		.wall_s = wall_s,
		.low_s = wall_s / factor,
		.high_s = wall_s * factor,
		.efficiency =
			has_ranks ? efficiency_at(&model, range.least_ranks, wanted.ranks, 1) : NAN,
		.wanted_efficiency = efficiency,
		.most_ranks = has_ranks
				      ? scaling_most_ranks(&model, range.least_ranks, 1, efficiency)
				      : NAN,
		.runs = points->count,
		.least_ranks_seen = range.least_ranks,
		.most_ranks_seen = range.most_ranks,
		.model = {model.seconds[TERM_SERIAL], model.seconds[TERM_PARALLEL],
			  model.seconds[TERM_COMMUNICATION], model.exponent ?: NAN},
		.is_poor_fit =
			flag_of(is_at_limit || sqrt(model.squares / points->count) > POOR_FIT),
	};
	schema_normalize(scaling_prediction_schema(), out);
	return true;
}
