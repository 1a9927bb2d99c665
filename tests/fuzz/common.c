#include "common.h"

#include <ftw.h>

#include "model/target.h"
#include "plan/place.h"
#include "plan/size.h"
#include "report/changes.h"
#include "report/efficiency.h"
#include "report/plans.h"
#include "report/redact.h"
#include "report/requests.h"
#include "report/text.h"
#include "store/summary.h"

static char folder[] = "/tmp/whorl-fuzz-XXXXXX";

FILE *sink(void)
{
	static FILE *nowhere;

	return nowhere = nowhere ?: alloc_checked(fopen("/dev/null", "we"));
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *place)
{
	(void)status, (void)type, (void)place;
	return remove(path);
}

static void remove_folder(void)
{
	nftw(folder, remove_one, 4, FTW_DEPTH | FTW_PHYS);
}

char *saved(const char *name, const void *bytes, size_t size)
{
	if (strstr(folder, "XXXXXX") && mkdtemp(folder))
		atexit(remove_folder);

	char *path = alloc_printf("%s/%s", folder, name);

	remove(path);

	AUTO_FCLOSE FILE *file = alloc_checked(fopen(path, "we"));

	fwrite(bytes, 1, size, file);
	return path;
}

static void size_it(const struct fingerprint *fingerprint)
{
	CLEANUP(sizing_free) struct sizing sizing;

	sizing_init(&sizing);
	sizing_add(&sizing, fingerprint);

	CLEANUP(size_advice_list_free) struct size_advice_list advice = sizing_advice(&sizing);

	for (const char *const *name = NAME_LIST("slurm", "nextflow", "snakemake"); *name; name++)
		report_requests(&advice, request_style_find(*name), sink());
}

static void place_it(const struct fingerprint *fingerprint)
{
	CLEANUP(predictor_free) struct predictor predictor = {.offered = 2};
	struct goal goal = {{1, 0, 0}, NAN, NAN};
	struct error error;

	assert(targets_load(&predictor.targets, FIXTURES "/formats/target-1.json", &error));
	assert(target_parse(array_push(&predictor.targets, {0}),
			    "{\"schema\": 1, \"name\": \"other\", \"cores\": 1}", "other", &error));
	predictor.from = predictor.targets.items;
	predictor_add_run(fingerprint, &predictor);
	if (!predictor_prepare(&predictor, &error))
		return;

	CLEANUP(target_ranking_free) struct target_ranking placement = place_one(&predictor, &goal);

	report_ranking(&placement, sink());
}

static void compare_it(const struct fingerprint *fingerprint)
{
	CLEANUP(measures_free) measure_list measures = {0};
	struct variant variants[2];

	measures_init(&measures);
	for (size_t i = 0; i < COUNT_OF(variants); i++) {
		variant_init(&variants[i], "run", &measures);
		variant_add(fingerprint, &variants[i]);
	}

	comparison_list comparisons =
		comparisons_make(variants, COUNT_OF(variants), &(gate_list){0});

	changes_print(&comparisons, sink());
	comparisons_free(&comparisons);
	for (size_t i = 0; i < COUNT_OF(variants); i++)
		variant_free(&variants[i]);
}

void consume(const struct fingerprint *fingerprint)
{
	AUTO_FINGERPRINT struct fingerprint *copy = fingerprint_copy(fingerprint);
	CLEANUP(redactor_free) struct redactor redactor = {0};

	report_text(fingerprint, "job.whorl", sink());
	report_efficiency(fingerprint, sink());
	summary_free(&(struct run_summary *){summary_of(fingerprint, true)});
	size_it(fingerprint);
	place_it(fingerprint);
	compare_it(fingerprint);
	redact_fingerprint(&redactor, copy);
}
