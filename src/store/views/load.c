/* Who loads each file system. */
#include <string.h>

#include "store/views/view.h"

static json_t *load_rows(const summary_list *runs, const char *grouping)
{
	AUTO_JSON json_t *totals = json_object();
	json_t *rows = json_object(), *system, *row;
	const char *name;
	size_t index;

	array_each (run, runs) {
		json_array_foreach (site_file_systems(run), index, system) {
			const char *path = json_text_at(system, "path") ?: "",
				   *owner = json_text_at(run->row, grouping);
			AUTO_FREE char *key =
				alloc_printf("%zu %s%s", strlen(path), path, owner ?: "");
			json_t *job = json_object_get(run->row, "job_key");

			row = site_row(
				rows, key,
				json_pack("{s:s, s:o, s:b, s:o}", "file_system", path, "fs_type",
					  json_text(json_text_at(system, "fs_type")), "is_shared",
					  json_is_true(json_object_get(system, "is_shared")),
					  grouping, json_text(owner)));
			site_add(row, "jobs", !json_equal(json_object_get(row, "job_key"), job));
			json_object_set(row, "job_key", job);
			site_add_load(row, system, 1);
			site_add_load(site_row(totals, path, json_object()), system, 1);
		}
	}
	json_object_foreach (rows, name, row)
		site_add(row, "time_share",
			 json_number_at(row, "time_s") /
				 json_number_at(
					 json_object_get(totals, json_text_at(row, "file_system")),
					 "time_s"));
	return site_ranking(rows, "is_shared", "time_s");
}

const struct site_view load_view = {
	.name = "load",
	.explanation = "Shared file systems come first. The time is that of all threads in its "
		       "calls, and the share is of that file system's.",
	.when_empty = "No run that matches has figures by file system. Those recorded with --light "
		      "have none.",
	.columns = (const struct site_column[]){{"file_system", "file system"},
						{"fs_type", NULL},
						{"is_shared", NULL},
						{"", ""},
						{"jobs", "jobs"},
						{"read_bytes", "read"},
						{"write_bytes", "written"},
						{"calls", "calls"},
						{"time_s", "time"},
						{"time_share", ""},
						{0}},
	.rows = load_rows,
};
