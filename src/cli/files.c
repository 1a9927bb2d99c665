#include "report/files.h"

#include <string.h>
#include <unistd.h>

#include "analysis/analysis.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/job_choice.h"

/* With the heading and the notes, this many rows fill a screen. */
#define TEXT_ROWS 18
#define OUTPUT_BUFFER_BYTES (1 << 16)

struct files_request {
	struct file_query query;
	enum format format;
	const char *output, *sort;
	const char *format_name;
	bool has_limit;
};

static void request_free(struct files_request *request)
{
	file_filter_free(&request->query.filter);
}

static unsigned parse_grouping(const char *text)
{
	static const struct {
		const char *name;
		enum grouping grouping;
	} names[] = {
		{"file", BY_FILE},
		{"directory", BY_DIRECTORY},
		{"mount", BY_MOUNT},
		{"process", BY_PROCESS},
	};
	AUTO_FREE char *copy = alloc_string(text);
	unsigned grouping = 0;

	for (char *rest = copy, *name; (name = strsep(&rest, ","));) {
		size_t i = 0;

		while (i < COUNT_OF(names) && strcmp(name, names[i].name) != 0)
			i++;
		if (i == COUNT_OF(names))
			command_exit_usage(&files_command,
					   "--by takes file, directory, mount or process, not '%s'",
					   name);
		grouping |= names[i].grouping;
	}
	return grouping;
}

static const struct file_column *parse_order(const char *key, unsigned grouping)
{
	AUTO_FREE char *with_unit = alloc_printf("%s_s", key);
	const struct file_column *column = file_column_find(key) ?: file_column_find(with_unit),
				 *nearest = file_columns;

	if (column && column->type == COLUMN_LIST)
		command_exit_usage(&files_command, "cannot sort by '%s', which is a list", key);
	if (column && !file_column_applies(column, grouping))
		command_exit_usage(&files_command,
				   "cannot sort by '%s': that column needs a different --by", key);
	if (column)
		return column;
	for (column = file_columns; column < file_columns + file_column_count; column++)
		if (column->type != COLUMN_LIST &&
		    text_distance(key, column->key) < text_distance(key, nearest->key))
			nearest = column;
	command_exit_usage(&files_command,
			   "there is no column '%s' to sort by; the nearest is '%s'", key,
			   nearest->key);
}

/* Accepts a path as a shell completes it: relative, or with a trailing slash. */
static void add_path(struct words *patterns, const char *text)
{
	size_t dots = strspn(text, "./");

	while (dots && text[dots] && text[dots] != '/')
		dots--;

	AUTO_FREE char *start = alloc_copy(text, *text == '.' ? dots : 0);
	AUTO_FREE char *here = realpath(start, NULL);
	AUTO_FREE char *path =
		here ? alloc_printf("%s%s", here[1] || !text[dots] ? here : "", text + dots)
		     : alloc_string(text);

	for (size_t length = strlen(path); length > 1 && path[length - 1] == '/'; length--)
		path[length - 1] = '\0';
	words_add(patterns, path);
}

static void take_option(struct files_request *request, int option)
{
	struct file_query *query = &request->query;

	switch (option) {
	case 'f':
		request->format_name = optarg;
		break;
	case 'o':
		request->output = optarg;
		break;
	case 's':
		request->sort = optarg;
		break;
	case 'b':
		query->grouping |= parse_grouping(optarg);
		break;
	case 'd':
		query->depth = command_count(&files_command);
		query->grouping |= BY_DIRECTORY;
		break;
	case 'l':
		query->limit = command_count(&files_command);
		request->has_limit = true;
		break;
	case 'p':
		add_path(&query->filter.paths, optarg);
		break;
	case 'm':
		add_path(&query->filter.mounts, optarg);
		break;
	case 'P':
		words_add(&query->filter.processes, optarg);
		break;
	case 't':
		words_add(&query->filter.types, optarg);
		break;
	case 'F':
		query->only_failed = true;
		break;
	default:
		query->grouping |= BY_CONTENT;
	}
}

static void complete_request(struct files_request *request)
{
	struct file_query *query = &request->query;

	request->format =
		command_choose_format(&files_command, request->format_name, request->output);
	if (query->grouping & BY_CONTENT && query->grouping != BY_CONTENT)
		command_exit_usage(&files_command,
				   "--pipeline cannot be combined with --by or --depth");
	if (__builtin_popcount(query->grouping & ~BY_PROCESS) > 1)
		command_exit_usage(&files_command,
				   "--by takes only one of file, directory and mount; "
				   "--depth implies directory");
	query->grouping = query->grouping ?: BY_FILE;
	if (request->sort || query->only_failed)
		query->order = parse_order(request->sort ?: "failed_calls", query->grouping);
	if (!request->has_limit && request->format == FORMAT_TEXT)
		query->limit = TEXT_ROWS;
}

static bool has_files(const struct profile *profile, const char *path, struct error *error)
{
	const char *absence = file_table_absence(profile), *level = profile_text(profile, "level");

	if (!absence)
		return true;
	error_set(error, "'%s' has no per-file data: %s", path, absence);
	if (profile_absence(profile, "probes"))
		return error_remedy(error, "Record the job again with the probes. %s",
				    profile_text(profile, "probes_remedy")
					    ?: "See `whorl doctor`.");
	if (level && !strcmp(level, "light"))
		return error_remedy(error, "Record the job again without --light.");
	return error_remedy(error, "Record the job again on a node where `whorl doctor` shows that "
				   "the `calls` hook works.");
}

static void warn_of_gaps(const struct file_listing *listing)
{
	const char *gap = listing->gap ?: listing->table->gaps[0];

	if (gap)
		log_warning("the bytes and calls of some processes are not known: %s", gap);
	else if (listing->table->metadata_gaps[0])
		log_warning("some calls are not known: %s", listing->table->metadata_gaps[0]);
	if (listing->omits_remainder)
		log_warning("some records were lost, so these rows may lack calls; without "
			    "filters, those calls are in the row " LOST_PATH);
	if (!(profile_number(listing->table->profile, "finished") > 0))
		log_warning("the recording is still running, or was cut short");
}

static bool list(const struct profile *profile, const struct files_request *request,
		 struct error *error)
{
	static char buffer[OUTPUT_BUFFER_BYTES];
	CLEANUP(libraries_free) struct libraries libraries = {0};

	if (!libraries_load(&libraries, error))
		return false;

	CLEANUP(code_paths_free) struct code_paths tree = code_paths_build(profile, &libraries);
	CLEANUP(file_table_free) struct file_table table;
	CLEANUP(file_listing_free) struct file_listing listing;

	file_table_init(&table, profile);
	file_table_add_callers(&table, &tree);
	file_listing_init(&listing, &table, &request->query);
	warn_of_gaps(&listing);

	CLEANUP(command_close) FILE *stream = command_open(request->output);

	if (stream) {
		setvbuf(stream, buffer, _IOFBF, sizeof(buffer));
		files_print(&listing, request->format, stream);
	}
	return command_wrote(stream, request->output, error);
}

static int files(int count, char **arguments)
{
	static const struct option options[] = {
		{"format", required_argument, NULL, 'f'},
		{"output", required_argument, NULL, 'o'},
		{"sort", required_argument, NULL, 's'},
		{"by", required_argument, NULL, 'b'},
		{"depth", required_argument, NULL, 'd'},
		{"limit", required_argument, NULL, 'l'},
		{"path", required_argument, NULL, 'p'},
		{"mount", required_argument, NULL, 'm'},
		{"process", required_argument, NULL, 'P'},
		{"type", required_argument, NULL, 't'},
		{"failed", no_argument, NULL, 'F'},
		{"pipeline", no_argument, NULL, 'L'},
		JOB_OPTION,
		{0},
	};
	CLEANUP(request_free) struct files_request request = {.query.depth = ANY_DEPTH};
	CLEANUP(job_choice_free) struct job_choice choice = {0};
	struct error error;

	for (int option;
	     (option = command_option(&files_command, count, arguments, "o:", options)) != -1;)
		if (option == 'j')
			choice.id = optarg;
		else
			take_option(&request, option);
	complete_request(&request);
	request.output = command_output(&files_command, request.output, arguments[optind] ?: "");

	const char *path = job_choice_resolve(&choice, &files_command, count, arguments, &error);
	CLEANUP(profile_free)
	struct profile *profile =
		path && analysis_need_profile(path, &error) ? profile_read(path, &error) : NULL;

	if (!profile || !has_files(profile, *choice.operands, &error) ||
	    !list(profile, &request, &error))
		return command_failed(&files_command, &error);
	return 0;
}

/* clang-format off */
const struct command files_command = {
	.name = "files",
	.group = "Understand",
	.summary = "list the files that a job used, and what each cost",
	.help = "Usage: whorl files PROFILE [--format text|json|csv] [-o FILE] [OPTION...]\n\n"
		"Lists the files that a job used, sorted by I/O time, then by bytes and calls.\n\n"
		JOB_HELP
		"      --by WHAT       group by file, directory, mount or process, or by a\n"
		"                      pair such as file,process\n"
		"      --depth N       group by directory, at most N levels below the root\n"
		"      --pipeline      only files that one process wrote and another then read\n"
		"      --path PATTERN  only files that match, or are in a directory that does\n"
		"      --process NAME  only the I/O of this program or pid\n"
		"      --mount PATH    only files under this mount point\n"
		"      --type NAME     only this type of file system\n"
		"      --failed        only rows with failed calls\n"
		"      --sort KEY      sort by time, bytes, calls, path or any JSON key\n"
		"      --limit N       show at most N rows; 0 shows all\n"
		"      --format json   print every row and column, as csv also does\n"
		"  -o, --output FILE   write to FILE instead of standard output\n\n"
		"Example:\n"
		"  sudo whorl run -q -o job.whorl -- ls /usr; whorl files job.whorl --by mount\n",
	.failure_status = STATUS_FAILED,
	.usage_status = STATUS_USAGE,
	.has_csv = true,
	.run = files,
};
/* clang-format on */
