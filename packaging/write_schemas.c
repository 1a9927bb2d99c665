/* Usage: write_schemas ROOT. Writes schemas/ and docs/keys/ under it, from the tables of keys. */
#include "json_schema.h"
#include "reference_page.h"

#include "control/dispatch/routes.h"
#include "control/govern/config.h"
#include "control/scale/config.h"
#include "deploy/config/job.h"
#include "deploy/config/site.h"
#include "model/fingerprint.h"
#include "model/target.h"

static const struct document_kind {
	const char *name, *title;
	const struct schema *(*schema)(void);
	bool is_yaml;
} kinds[] = {
	{"fingerprint", "Fingerprint", fingerprint_schema, false},
	{"target", "Target", target_schema, false},
	{"job", "Job file", job_file_schema, true},
	{"site", "Site file", site_schema, true},
	{"govern", "Config of whorl govern", govern_config_schema, true},
	{"dispatch", "Config of whorl dispatch", dispatch_config_schema, true},
	{"scale", "Config of whorl scale", scale_config_schema, true},
};

typedef void printer(const struct schema *schema, const char *title, bool is_yaml, FILE *file);

static bool write_file(const char *path, const struct document_kind *kind, printer *print)
{
	AUTO_FCLOSE FILE *file = fopen(path, "we");

	if (file)
		print(kind->schema(), kind->title, kind->is_yaml, file);
	if (file && !fflush(file) && !ferror(file))
		return true;
	perror(path);
	return false;
}

int main(int count, char **arguments)
{
	const char *root = count > 1 ? arguments[1] : ".";

	for (const struct document_kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
		AUTO_FREE char *schema = alloc_printf("%s/schemas/%s.json", root, kind->name),
			       *page = alloc_printf("%s/docs/keys/%s.md", root, kind->name);

		if (!write_file(schema, kind, json_schema_print) ||
		    !write_file(page, kind, reference_page_print))
			return 1;
	}
	return 0;
}
