#include <string.h>

#include "analysis/analysis.h"
#include "cli/command.h"
#include "cli/view_choice.h"
#include "report/runs.h"
#include "report/views.h"
#include "store/classes.h"
#include "store/folder.h"
#include "store/query.h"

#define NEAREST_SHOWN 10

struct listing {
	ARRAY(struct column_filter) filters;
	const struct schema_key *order, *group_by;
	struct view_choice view;
	char *only_folder; /* NULL if several were named */
	const char *similar_to, *output;
	bool is_reversed, classifies;
	double limit; /* on the rows shown; INFINITY for none */
	enum format format;
	text_list paths;
	run_list runs;
	struct libraries libraries;
};

static void listing_free(struct listing *listing)
{
	array_free(&listing->filters);
	text_list_free(&listing->paths);
	free(listing->only_folder);
	run_list_free(&listing->runs);
	libraries_free(&listing->libraries);
}

static const struct schema_key *column_named(const char *name)
{
	struct error error;
	const struct schema_key *column = column_find(&run_columns, name, &error);

	if (!column)
		command_exit_invalid(&list_command, &error);
	return column;
}

static bool is_of_class(const struct schema_key *column)
{
	return COLUMN_IS(column, class) || COLUMN_IS(column, traits);
}

static void check_column(const struct listing *listing, const struct schema_key *column)
{
	if (COLUMN_IS(column, distance) && !listing->similar_to)
		command_exit_usage(&list_command, "the column distance needs --similar-to");
	if (is_of_class(column) && !listing->classifies)
		command_exit_usage(&list_command, "the columns class and traits need --group");
}

static void check_view(struct listing *listing)
{
	if (listing->group_by && (!listing->view.kind || listing->view.kind == VIEW_CONGESTION))
		command_exit_usage(&list_command, "--by needs --waste or --load");
	if (listing->group_by &&
	    (listing->group_by->type != SCHEMA_TEXT || is_of_class(listing->group_by)))
		command_exit_usage(&list_command, "--by takes a text column, such as user, "
						  "job_id, job_name or partition");
	if (listing->view.kind &&
	    (listing->order || listing->is_reversed || listing->classifies || listing->similar_to))
		command_exit_usage(
			&list_command,
			"--%s cannot be combined with --sort, --reverse, --group or --similar-to",
			listing->view.option);
	listing->group_by = listing->group_by ?: column_named("user");
}

static double default_limit(const struct listing *listing)
{
	if (listing->format != FORMAT_TEXT || listing->classifies)
		return INFINITY;
	if (listing->view.kind)
		return VIEW_ROWS_SHOWN;
	return listing->similar_to ? NEAREST_SHOWN : INFINITY;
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
		VIEW_OPTIONS,
		{"by", required_argument, NULL, 'b'},
		{"format", required_argument, NULL, 'f'},
		{"output", required_argument, NULL, 'o'},
		{0},
	};
	const char *format = NULL;
	bool has_limit = false;
	struct error error;

	for (int option;
	     (option = command_option(&list_command, count, arguments, "o:", options)) != -1;) {
		if (option == 'w' &&
		    !column_parse_filter(&run_columns, array_push(&listing->filters, {0}), optarg,
					 &error))
			command_exit_invalid(&list_command, &error);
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
			listing->group_by = column_named(optarg);
		else
			view_choice_take(&listing->view, &list_command, option);
		has_limit |= option == 'n';
		listing->is_reversed |= option == 'r';
		listing->classifies |= option == 'g';
	}
	listing->format = command_choose_format(&list_command, format, listing->output);
	check_view(listing);
	listing->order =
		listing->order ?: column_named(listing->similar_to ? "distance" : "started");
	check_column(listing, listing->order);
	array_each (filter, &listing->filters)
		check_column(listing, filter->column);
	if (!has_limit)
		listing->limit = default_limit(listing);
}

static bool read_runs(struct listing *listing, int count, char **arguments, struct error *error)
{
	bool with_usage = listing->view.kind != VIEW_NONE;
	AUTO_FREE char *folder =
		*(getenv("WHORL_PROFILES") ?: "") ? command_profiles_folder() : NULL;

	if (optind == count && !folder_find_runs(folder ?: ".", &listing->paths, error))
		return false;
	for (int i = optind; i < count; i++)
		if (!folder_find_runs(command_input(arguments[i]), &listing->paths, error))
			return false;
	if (count - optind <= 1)
		listing->only_folder = alloc_string(optind < count ? arguments[optind] : folder ?: ".");
	paths_drop_duplicates(&listing->paths);
	/* This exits if the output would overwrite one of the inputs. */
	array_each (path, &listing->paths)
		listing->output = command_output(&list_command, listing->output, *path);
	run_list_read(&listing->runs, &listing->paths, with_usage, &listing->libraries);
	return true;
}

/* A signature is a run's feature vector. Only an empty one has no distance even to itself. */
static bool has_measurements(const struct signature *signature)
{
	return !isnan(signature_distance(signature, signature));
}

static bool read_reference(struct listing *listing, struct signature *signature,
			   struct error *error)
{
	AUTO_FINGERPRINT struct fingerprint *fingerprint =
		analysis_load(command_input(listing->similar_to), &listing->libraries, error);

	listing->output = command_output(&list_command, listing->output, listing->similar_to);
	if (!fingerprint)
		return false;
	*signature = signature_of(fingerprint);
	if (has_measurements(signature))
		return true;
	error_set(error, "'%s' has no measurements to compare other runs with",
		  listing->similar_to);
	return error_remedy(
		error, "Name a run that whorl recorded, or an import with CPU time or memory.");
}

/* Classes are formed from the runs that pass the other filters, so theirs are applied last. */
enum filter_pass {
	BEFORE_CLASSIFYING,
	AFTER_CLASSIFYING,
};

static void filter_runs(struct listing *listing, enum filter_pass pass)
{
	array_each (filter, &listing->filters)
		if (is_of_class(filter->column) == (pass == AFTER_CLASSIFYING))
			query_filter(&listing->runs, filter);
}

static void write_view(struct listing *listing, FILE *stream)
{
	CLEANUP(view_free)
	struct site_view view = {listing->view.kind, .grouping = listing->group_by};

	view_add_runs(&view, &listing->runs);
	/* A job without a profile has no columns to hold the conditions against. */
	if (listing->only_folder && !listing->filters.count)
		view_add_unprofiled(&view, listing->only_folder, &listing->libraries);
	view_print(&view, listing->limit, listing->format, stream);
}

static bool write_runs(struct listing *listing, struct error *error)
{
	CLEANUP(command_close) FILE *stream = command_open(listing->output);

	if (stream && listing->view.kind)
		write_view(listing, stream);
	else if (stream)
		runs_print(&listing->runs, listing->limit, listing->format, stream);
	return command_wrote(stream, listing->output, error);
}

static int list(int count, char **arguments)
{
	CLEANUP(listing_free) struct listing listing = {0};
	struct signature reference;
	struct error error;

	read_options(&listing, count, arguments);
	if (!libraries_load(&listing.libraries, &error) ||
	    (listing.similar_to && !read_reference(&listing, &reference, &error)) ||
	    !read_runs(&listing, count, arguments, &error))
		return command_failed(&list_command, &error);
	if (listing.similar_to)
		query_set_distances(&listing.runs, &reference, listing.similar_to);
	filter_runs(&listing, BEFORE_CLASSIFYING);
	if (listing.classifies)
		classes_assign(&listing.runs);
	filter_runs(&listing, AFTER_CLASSIFYING);
	query_sort(&listing.runs, listing.order, listing.is_reversed);
	if (listing.classifies && !COLUMN_IS(listing.order, class))
		query_sort(&listing.runs, column_named("class"), false);
	return write_runs(&listing, &error) ? 0 : command_failed(&list_command, &error);
}

const struct command list_command = {
	.name = "list",
	.group = "Understand",
	.summary = "list past runs, find similar ones, and see who wastes resources",
	.help = "Usage: whorl list [DIR...] [--similar-to PROFILE] [--group] [OPTION...]\n"
		"       whorl list [DIR...] --waste|--load|--congestion [OPTION...]\n\n"
		"Lists the runs in the *.whorl and *.json files below each DIR, newest first.\n"
		"The default for DIR is WHORL_PROFILES, or else the current folder.\n\n"
		"      --where CONDITION      keep matching runs, as in 'time>1h', bound=io or\n"
		"                             'program=lmp*'; can be repeated\n"
		"      --sort COLUMN          sort by that column; numbers go largest first,\n"
		"                             except distance and class\n"
		"      --reverse              reverse the order\n"
		"      --limit COUNT          show at most COUNT rows; 0 shows all (default\n"
		"                             for text: 10 similar runs, or 20 rows of a report)\n"
		"      --similar-to PROFILE   sort by similarity to that run\n"
		"      --group                cluster runs that behave alike into classes\n"
		"      --waste                show who leaves core-hours and memory idle\n"
		"      --load                 show who puts the most I/O load on each file system\n"
		"      --by COLUMN            total --waste or --load by COLUMN, not by user\n"
		"      --congestion           show when several jobs waited for one file system\n"
		"      --format json|csv      print every column in that format\n"
		"  -o, --output FILE          write to FILE instead of standard output\n\n"
		"Columns: path, program, command, job_id, user, node, runtime, image, started,\n"
		"time, exit_code, state, mode, bound, cores, ranks, memory, read_bytes,\n"
		"write_bytes, finding, finding_s, distance, class, traits, job_name, step,\n"
		"partition, nodes\n"
		"  node, nodes         the first node, and the number of nodes\n"
		"  mode                how it was recorded: ebpf or proc\n"
		"  bound               the bottleneck, such as compute or io\n"
		"  cores, memory       the mean busy cores and the peak memory that it used\n"
		"  finding, finding_s  the most expensive finding, and its cost in seconds\n"
		"  distance            from the run given to --similar-to\n"
		"  class, traits       the class from --group, and what characterises it\n\n"
		"Example:\n"
		"  whorl run -q -o runs/ -- sleep 0.1; whorl list runs --where 'time<1m'\n"
		"  whorl list runs --waste --by partition\n",
	.failure_status = STATUS_FAILED,
	.usage_status = STATUS_USAGE,
	.has_csv = true,
	.run = list,
};
