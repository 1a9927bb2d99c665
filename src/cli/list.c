#include <string.h>

#include "analysis/analysis.h"
#include "base/quantity.h"
#include "cli/command.h"
#include "report/runs.h"
#include "report/views.h"
#include "store/classes.h"
#include "store/query.h"

#define NEAREST_SHOWN 10
#define ANSWERS_SHOWN 20

struct listing {
	ARRAY(struct run_filter) filters;
	const struct summary_column *order, *grouping;
	const struct site_view *view;
	const char *similar_to, *output;
	bool is_reversed, groups;
	double limit;
	enum format format;
	path_list paths;
	summary_list runs;
	struct libraries libraries;
};

static void listing_free(struct listing *listing)
{
	array_free(&listing->filters);
	path_list_free(&listing->paths);
	library_free(&listing->runs);
	libraries_free(&listing->libraries);
}

static const struct summary_column *column_named(const char *name)
{
	struct error error;
	const struct summary_column *column = selection_column(name, &error);

	if (!column)
		command_refused(&list_command, &error);
	return column;
}

static bool is_of_class(const struct summary_column *column)
{
	return column == column_named("class") || column == column_named("traits");
}

static void check_column(const struct listing *listing, const struct summary_column *column)
{
	if (column == column_named("distance") && !listing->similar_to)
		command_misused(&list_command, "a distance needs --similar-to");
	if (is_of_class(column) && !listing->groups)
		command_misused(&list_command, "classes need --group");
}

static void choose_view(struct listing *listing, int option)
{
	if (listing->view)
		command_misused(&list_command, "give one of --waste, --load and --congestion");
	listing->view = option == 'W' ? &waste_view : option == 'L' ? &load_view : &congestion_view;
}

static void check_view(struct listing *listing)
{
	if (listing->grouping && (!listing->view || listing->view == &congestion_view))
		command_misused(&list_command, "--by goes with --waste or --load");
	if (listing->grouping && (!listing->grouping->is_text || is_of_class(listing->grouping)))
		command_misused(&list_command, "--by takes a column of names, such as user, "
					       "job_id, job_name or partition");
	if (listing->view &&
	    (listing->order || listing->is_reversed || listing->groups || listing->similar_to))
		command_misused(&list_command,
				"--%s has an order of its own, and goes with neither --group nor "
				"--similar-to",
				listing->view->name);
	listing->grouping = listing->grouping ?: column_named("user");
}

static void read_options(struct listing *listing, int count, char **arguments)
{
	static const struct option options[] = {
		{"where", required_argument, NULL, 'w'},
		{"sort", required_argument, NULL, 's'},
		{"reverse", no_argument, NULL, 'r'},
		{"limit", required_argument, NULL, 'n'},
		{"similar-to", required_argument, NULL, 'l'},
		{"group", no_argument, NULL, 'g'},
		{"waste", no_argument, NULL, 'W'},
		{"load", no_argument, NULL, 'L'},
		{"congestion", no_argument, NULL, 'C'},
		{"by", required_argument, NULL, 'b'},
		{"format", required_argument, NULL, 'f'},
		{"output", required_argument, NULL, 'o'},
		{0},
	};
	const char *format = NULL;
	struct error error;

	for (int option;
	     (option = command_option(&list_command, count, arguments, "o:", options)) != -1;) {
		if (option == 'w' &&
		    !selection_parse_filter(array_push(&listing->filters, {0}), optarg, &error))
			command_refused(&list_command, &error);
		else if (option == 's')
			listing->order = column_named(optarg);
		else if (option == 'n')
			listing->limit = (double)command_count(&list_command) ?: INFINITY;
		else if (option == 'l')
			listing->similar_to = optarg;
		else if (option == 'f')
			format = optarg;
		else if (option == 'o')
			listing->output = optarg;
		else if (option == 'b')
			listing->grouping = column_named(optarg);
		else if (strchr("WLC", option))
			choose_view(listing, option);
		listing->is_reversed |= option == 'r';
		listing->groups |= option == 'g';
	}
	listing->format = command_choose_format(&list_command, format, listing->output);
	check_view(listing);
	listing->order =
		listing->order ?: column_named(listing->similar_to ? "distance" : "started_at");
	check_column(listing, listing->order);
	array_each (filter, &listing->filters)
		check_column(listing, filter->column);
	if (!listing->limit && listing->similar_to && !listing->groups &&
	    listing->format == FORMAT_TEXT)
		listing->limit = NEAREST_SHOWN;
}

static bool read_runs(struct listing *listing, int count, char **arguments, struct error *error)
{
	for (int i = optind; i < count || i == optind; i++)
		if (!folder_find_runs(i < count ? command_input(arguments[i]) : ".",
				      &listing->paths, error))
			return false;
	path_list_drop_repeats(&listing->paths);
	array_each (path, &listing->paths)
		listing->output = command_output(&list_command, listing->output, *path);
	library_read(&listing->runs, &listing->paths, listing->view, &listing->libraries);
	return true;
}

static bool read_model(struct listing *listing, struct signature *signature, struct error *error)
{
	AUTO_JSON json_t *fingerprint = legacy_analysis_load(command_input(listing->similar_to),
							     &listing->libraries, error);

	listing->output = command_output(&list_command, listing->output, listing->similar_to);
	if (!fingerprint)
		return false;
	*signature = signature_of(fingerprint);
	if (!isnan(signature_distance(signature, signature)))
		return true;
	error_set(error, "'%s' tells nothing of how its job behaved", listing->similar_to);
	return error_remedy(
		error, "Name a run that whorl recorded, or an import with CPU time or memory.");
}

static void filter_runs(struct listing *listing, bool by_class)
{
	array_each (filter, &listing->filters)
		if (is_of_class(filter->column) == by_class)
			selection_filter(&listing->runs, filter);
}

static void write_answer(struct listing *listing, FILE *stream)
{
	site_drop_repeats(&listing->runs);

	AUTO_JSON json_t *rows = listing->view->rows(&listing->runs, listing->grouping->key);
	double most = listing->limit ?: listing->format == FORMAT_TEXT ? ANSWERS_SHOWN : INFINITY;
	struct site_answer answer = {listing->view, listing->grouping->key, rows,
				     fmin(most, json_array_size(rows))};

	(listing->format == FORMAT_TEXT	  ? site_print_text
	 : listing->format == FORMAT_JSON ? site_print_json
					  : site_print_csv)(&answer, stream);
}

static bool write_runs(struct listing *listing, struct error *error)
{
	CLEANUP(command_close) FILE *stream = command_open(listing->output);
	size_t all = listing->runs.count;

	if (!listing->view)
		selection_cut(&listing->runs, fmin(listing->limit ?: INFINITY, all));
	if (stream && listing->view)
		write_answer(listing, stream);
	else if (stream && listing->format == FORMAT_TEXT)
		runs_print_text(&listing->runs, all, stream);
	else if (stream)
		(listing->format == FORMAT_JSON ? runs_print_json : runs_print_csv)(&listing->runs,
										    stream);
	return command_wrote(stream, listing->output, error);
}

static int list(int count, char **arguments)
{
	CLEANUP(listing_free) struct listing listing = {0};
	struct signature model;
	struct error error;

	profile_expect_threads();
	read_options(&listing, count, arguments);
	if (!libraries_load(&listing.libraries, &error) ||
	    (listing.similar_to && !read_model(&listing, &model, &error)) ||
	    !read_runs(&listing, count, arguments, &error))
		return command_failed(&list_command, &error);
	if (listing.similar_to)
		selection_measure(&listing.runs, &model, listing.similar_to);
	filter_runs(&listing, false);
	if (listing.groups)
		classes_assign(&listing.runs);
	filter_runs(&listing, true);
	selection_sort(&listing.runs, listing.order, listing.is_reversed);
	if (listing.groups && listing.order != column_named("class"))
		selection_sort(&listing.runs, column_named("class"), false);
	return write_runs(&listing, &error) ? 0 : command_failed(&list_command, &error);
}

const struct command list_command = {
	.name = "list",
	.group = "Understand",
	.summary = "list past runs, find those like one, and group them into classes",
	.help = "Usage: whorl list [DIR...] [--similar-to PROFILE] [--group] [OPTION...]\n\n"
		"Lists the *.whorl and *.json files below each DIR, the newest first.\n\n"
		"      --where CONDITION      as in 'time>1h', bound=io or 'program=lmp*'; may "
		"repeat\n"
		"      --sort COLUMN          amounts go from the greatest down\n"
		"      --reverse              the other way round\n"
		"      --limit COUNT          only the first so many, or all for 0\n"
		"      --similar-to PROFILE   those that behave most like it first\n"
		"      --group                in classes of like behaviour\n"
		"      --waste                who leaves the most core-hours and memory idle\n"
		"      --load                 who loads each file system\n"
		"      --by COLUMN            for those two, in place of user\n"
		"      --congestion           when several jobs waited for one file system\n"
		"      --format json|csv      every column\n"
		"  -o, --output FILE          write there instead of to standard output\n\n"
		"Columns: path, program, command, job_id, user, node, runtime, image, started,\n"
		"time, exit_code, state, mode, bound, cores, ranks, memory, read_bytes,\n"
		"write_bytes, finding, finding_s, distance, class, traits, job_name, step,\n"
		"partition, nodes\n\n"
		"Example:\n"
		"  whorl run -q -o runs/ -- sleep 0.1; whorl list runs --where 'time<1m'\n",
	.failure_status = STATUS_FAILED,
	.usage_status = STATUS_USAGE,
	.has_csv = true,
	.run = list,
};
