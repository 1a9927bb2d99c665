/* The files that people write. The first line tells the kind, as in "# job". */
#include "common.h"
#include "control/dispatch/routes.h"
#include "control/govern/config.h"
#include "control/scale/config.h"
#include "deploy/config/job_loader.h"
#include "deploy/planner/planner.h"
#include "deploy/script/script.h"
#include "deploy/tune/space.h"

#define JOB "steps: [{run: lmp, mpi: true}]\napplication: lammps\n"
#define SITE "scheduler: slurm\nruntime: apptainer\npartitions: [{name: a, cores: 8, nodes: 2}]\n"

static void deploy(const char *job_name, const char *site_path)
{
	struct error error = {0};
	AUTO_JOB struct job_file *job = job_file_load(job_name, &(struct words){0}, &error);
	CLEANUP(site_free) struct site site = {0};
	struct history none = {0};
	struct plan_request request = {job, &site, &none, SCHEDULER_COUNT, .cutoff_s = NAN};
	CLEANUP(plan_free) struct plan plan = {0};
	CLEANUP(space_free) struct tuning_space space = {0};
	bool is_planned = job && site_load(&site, site_path, SCHEDULER_COUNT, &error) &&
			  plan_make(&plan, &request, &error);
	AUTO_FREE char *script =
		is_planned ? script_make(&plan, "/run", "/fetched", false, &error) : NULL;

	CHECK(script, error);
	if (script)
		CHECK(space_build(&space, job, &site, &error), error);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO_FREE char *text = alloc_copy((const char *)bytes, size),
		       *path = saved("input", bytes, size);
	struct error error = {0};

	if (text_starts_with(text, "# site")) {
		AUTO_FREE char *job = saved("job", JOB, strlen(JOB));

		deploy(job, path);
	} else if (text_starts_with(text, "# govern")) {
		struct govern_settings *settings = govern_settings_read(path, &error);

		CHECK(settings, error);
		govern_settings_free(settings);
	} else if (text_starts_with(text, "# dispatch")) {
		CLEANUP(routes_free) struct routes routes = {0};

		CHECK(routes_read(&routes, NULL, path, &error), error);
	} else if (text_starts_with(text, "# scale")) {
		CLEANUP(scale_settings_free) struct scale_settings settings = {0};

		CHECK(scale_settings_read(&settings, path, &error), error);
	} else {
		AUTO_FREE char *site = saved("site", SITE, strlen(SITE));

		deploy(path, site);
	}
	return 0;
}
