#include "store/jobs/index/ledger.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <zlib.h>

#include "base/units.h"
#include "model/schema/reader.h"
#include "model/schema/writer.h"
#include "store/jobs/index/catalog.h"
#include "store/jobs/index/sealed.h"

#define EXTENSION ".jsonl.gz"
#define TIME_FORM "%Y%m%dT%H%M%SZ"
/* A record may reach the accounting database some time after its job has ended. */
#define SETTLING_S HOUR_S
#define SHORTEST_PERIOD_S (6 * HOUR_S)
/* Short enough for sacct to answer in time, even for a whole site. */
#define LONGEST_PERIOD_S (3 * 24 * HOUR_S)

struct ledger_period {
	double since_s, until_s;
};

static bool parse_name(const char *name, struct ledger_period *period)
{
	struct tm since = {0}, until = {0};
	const char *rest = strptime(name, TIME_FORM "-", &since);

	rest = rest ? strptime(rest, TIME_FORM, &until) : NULL;
	*period = (struct ledger_period){(double)timegm(&since), (double)timegm(&until)};
	return rest && !strcmp(rest, EXTENSION);
}

static char *name_of(struct ledger_period period)
{
	char since[UNITS_TEXT_BYTES], until[UNITS_TEXT_BYTES];
	struct tm moment;

	strftime(since, sizeof(since), TIME_FORM, gmtime_r(&(time_t){period.since_s}, &moment));
	strftime(until, sizeof(until), TIME_FORM, gmtime_r(&(time_t){period.until_s}, &moment));
	return alloc_printf("%s-%s" EXTENSION, since, until);
}

text_list ledger_list(int ledger)
{
	struct dirent **entries = NULL;
	int count = scandirat(ledger, ".", &entries, NULL, versionsort);
	text_list names = {0};
	struct ledger_period period;

	for (int i = 0; i < count; i++) {
		if (parse_name(entries[i]->d_name, &period))
			text_list_add(&names, entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);
	return names;
}

static bool read_record(const char *line, job_record_visitor *visit, void *context)
{
	AUTO_JSON json_t *json = json_loads(line, 0, NULL);
	struct error ignored;
	CLEANUP(schema_reader_free)
	struct schema_reader reader = {.file = "an accounting record", .error = &ignored};
	struct job_record record;

	if (!json)
		return false;

	bool is_read = schema_read(&reader, job_record_schema(), &record, json);

	if (is_read)
		visit(&record, context);
	schema_clear(job_record_schema(), &record);
	return is_read;
}

static ssize_t read_compressed(void *file, char *bytes, size_t size)
{
	return gzread(file, bytes, size);
}

bool ledger_read(int file, job_record_visitor *visit, void *context)
{
	gzFile compressed = gzdopen(fcntl(file, F_DUPFD_CLOEXEC, 0), "r");

	if (!compressed)
		return false;

	FILE *stream = alloc_checked(
		fopencookie(compressed, "r", (cookie_io_functions_t){.read = read_compressed}));
	AUTO_FREE char *line = NULL;
	size_t size = 0;
	bool is_sound = !gzdirect(compressed);

	while (is_sound && getline(&line, &size, stream) > 0)
		is_sound = read_record(line, visit, context);
	is_sound &= !ferror(stream);
	fclose(stream);
	return gzclose(compressed) == Z_OK && is_sound;
}

/* A job that has not ended also runs in a later period, and is stored with that. */
static void write_record(const struct job_record *record, void *file)
{
	if (isnan(record->end_s))
		return;

	AUTO_JSON json_t *json = schema_to_sparse_json(job_record_schema(), record);
	AUTO_FREE char *line = alloc_checked(json_dumps(json, JSON_COMPACT));

	gzputs(file, line);
	gzputc(file, '\n');
}

static bool fetch(int ledger, struct ledger_period period, uid_t user, struct error *error)
{
	AUTO_FREE char *name = name_of(period);
	AUTO_FREE char *draft = alloc_printf("%016" PRIx64 ".draft", catalog_new_id());
	AUTO_CLOSE int file =
		openat(ledger, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, KEPT_FILE_MODE);
	gzFile compressed = gzdopen(fcntl(file, F_DUPFD_CLOEXEC, 0), "w");
	bool is_fetched =
		!compressed || job_records_each(&(struct sacct_query){period.since_s,
								      period.until_s, .user = user},
						write_record, compressed, error);
	bool is_saved = gzclose(compressed) == Z_OK && is_fetched && !fsync(file) &&
			!renameat(ledger, draft, ledger, name);

	if (is_saved)
		return true;
	if (is_fetched)
		error_system(error, "cannot keep the accounting records");
	unlinkat(ledger, draft, 0);
	return false;
}

static bool fetch_until(int ledger, double until_s, uid_t user, struct ledger_progress *progress,
			struct error *error)
{
	while (progress->until_s < until_s) {
		struct ledger_period period = {progress->until_s,
					       fmin(progress->until_s + LONGEST_PERIOD_S, until_s)};

		if (!fetch(ledger, period, user, error))
			return false;
		*progress = (struct ledger_progress){period.until_s, true};
	}
	return true;
}

bool ledger_extend(int ledger, double since_s, uid_t user, struct ledger_progress *progress,
		   struct error *error)
{
	AUTO_TEXT_LIST text_list names = ledger_list(ledger);
	double settled_s = (floor((double)time(NULL) / HOUR_S) * HOUR_S) - SETTLING_S;

	*progress = (struct ledger_progress){.until_s = floor(since_s / HOUR_S) * HOUR_S};
	array_each (name, &names) {
		struct ledger_period period;

		parse_name(*name, &period);
		if (!fetch_until(ledger, period.since_s, user, progress, error))
			return false;
		progress->until_s = fmax(progress->until_s, period.until_s);
	}
	return settled_s - progress->until_s < SHORTEST_PERIOD_S ||
	       fetch_until(ledger, settled_s, user, progress, error);
}
