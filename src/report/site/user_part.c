#include "report/site/user_part.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "report/html/deflated.h"
#include "report/html/html.h"
#include "report/site/job_reports.h"

#define PLAIN_JOBS 100

static char *plain_text(const struct job_listing *listing)
{
	char *text;
	size_t size;
	FILE *stream = alloc_checked(open_memstream(&text, &size));

	fputs("The latest jobs:\n", stream);
	for (size_t i = 0; i < listing->jobs.count && i < PLAIN_JOBS; i++) {
		const struct listed_job *job = &listing->jobs.items[i];

		text_print_line(stream, "%-14s %-14s %s", job->id, job->state, job->name);
	}
	fclose(stream);
	return text;
}

static json_t *packed_rows(const struct job_listing *listing)
{
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *stream = alloc_checked(open_memstream(&text, &size));

	fputc('[', stream);
	array_each (job, &listing->jobs)
		fprintf(stream, "%s%s", job == listing->jobs.items ? "" : ",", job->cells);
	fputc(']', stream);
	fclose(stream);
	return deflated_text(text, size);
}

static void write_page(FILE *stream, const void *context)
{
	const struct job_listing *listing = context;
	AUTO_JSON json_t *data = json_loads(listing->extras, 0, NULL);
	AUTO_FREE char *plain = plain_text(listing);
	AUTO_FREE char *title =
		alloc_printf("Jobs of %s: whorl", json_text_at(data, "user") ?: "?");
	json_t *reports = json_array(), *chosen = json_array();

	array_each (job, &listing->jobs)
		if (job->is_chosen)
			json_array_append_new(job->has_report ? reports : chosen,
					      json_integer(job - listing->jobs.items));
	json_object_set_new(data, "columns", listing_columns());
	json_object_set_new(data, "rows", packed_rows(listing));
	json_object_set_new(data, "reports", reports);
	json_object_set_new(data, "missing_reports", chosen);
	html_site_page(TEMPLATE_USER, title, plain, data, stream);
}

static uint64_t page_stamp(const struct job_listing *listing)
{
	uint64_t stamp = site_stamp(template_hash(TEMPLATE_USER), listing->extras);

	array_each (job, &listing->jobs)
		stamp = site_stamp(hash_number(stamp, job->is_chosen + job->has_report),
				   job->cells);
	return stamp;
}

static void sweep(const struct site_folder *folder, bool keeps_index)
{
	AUTO_TEXT_INDEX struct text_index kept = {0};

	if (keeps_index)
		text_index_add(&kept, SITE_INDEX);
	site_folder_sweep(folder, &kept);
}

static bool update_page(const struct user_part *part, const struct job_listing *listing,
			struct error *error)
{
	return site_file_update(&part->folder, SITE_INDEX, page_stamp(listing), write_page, listing,
				error);
}

static bool update_with_reports(const struct user_part *part, struct job_listing *listing,
				struct error *error)
{
	AUTO_CLOSE int folder = site_folder_open(part->folder.file, REPORTS_FOLDER, 0700, true);
	struct job_reports reports = {
		{folder, part->folder.tally},
		part->libraries,
		.deadline_s = part->analysis_s ? clock_now_s() + part->analysis_s : -INFINITY};

	if (folder < 0)
		return error_system(error, "cannot use '" REPORTS_FOLDER "' as a folder");

	bool is_updated =
		job_reports_update(&reports, listing, error) && update_page(part, listing, error);

	if (is_updated) {
		site_folder_sweep(&reports.folder, &reports.kept);
		sweep(&part->folder, true);
	}
	text_index_free(&reports.kept);
	return is_updated;
}

bool user_part_update(const struct user_part *part, struct job_listing *listing,
		      struct error *error)
{
	job_reports_choose(listing, part->most_reports);
	array_each (job, &listing->jobs)
		if (job->is_chosen)
			return update_with_reports(part, listing, error);
	if (!update_page(part, listing, error))
		return false;
	user_part_remove(&part->folder, true);
	return true;
}

void user_part_remove(const struct site_folder *folder, bool keeps_index)
{
	AUTO_CLOSE int reports = site_folder_open(folder->file, REPORTS_FOLDER, 0700, false);
	size_t before;

	sweep(folder, keeps_index);
	before = folder->tally->removed;
	if (reports >= 0)
		sweep(&(struct site_folder){reports, folder->tally}, false);
	if (folder->tally->removed > before)
		unlinkat(folder->file, REPORTS_FOLDER, AT_REMOVEDIR);
}
