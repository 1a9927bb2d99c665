#include "survey/survey.h"

#include <time.h>
#include <unistd.h>

#include "base/log.h"
#include "base/units.h"
#include "host/rapl.h"
#include "host/rdma.h"
#include "model/target.h"
#include "survey/inventory.h"
#include "survey/link.h"
#include "survey/node.h"
#include "survey/storage.h"

/* The limits are 60 s and 10 s, and a part's last pass may overrun. */
#define FULL_S 45
#define QUICK_S 8
#define NOTABLE_HINDRANCE 0.15

/* The parts' shares of the time, if all take place. The node is timed first and again last. */
#define NODE_WEIGHT 1.5
#define STORAGE_WEIGHT 4.0
#define LINK_WEIGHT 1.2
#define POWER_WEIGHT 0.5

struct survey {
	const struct survey_plan *plan;
	json_t *sheet;
	double start_s, end_s, weight_left;
};

/* Returns when the part must end. One that ran over shortens the rest. */
static double begin(struct survey *survey, const char *subject, double weight)
{
	double now_s = survey_now_s(), share = weight / survey->weight_left;

	survey->weight_left -= weight;
	survey->plan->progress(subject,
			       (now_s - survey->start_s) / (survey->end_s - survey->start_s));
	return now_s + share * (survey->end_s - now_s);
}

static void enter_plan(json_t *sheet, const struct survey_plan *plan, const struct machine *machine)
{
	json_t *hosts = json_array();

	array_each (pattern, &plan->hosts)
		json_array_append_new(hosts, json_text(*pattern));
	if (!plan->hosts.count)
		json_array_append_new(hosts, json_text(machine->host_name));
	sheet_set(sheet, "schema", json_integer(TARGET_SCHEMA));
	sheet_set(sheet, "name", json_text(plan->name ?: machine->host_name));
	sheet_set(sheet, "hosts", hosts);
	sheet_set(sheet, "nodes", json_count(plan->nodes));
	sheet_set(sheet, "price_per_hour", json_figure(plan->price_per_hour));
	sheet_set(sheet, "watts", json_figure(plan->watts));
}

static void survey_link(struct survey *survey, struct link *link)
{
	struct error error;

	if (!link->launcher) {
		sheet_withhold(survey->sheet, "network",
			       "there is no second node; name one with --peer, or allocate two");
		return;
	}
	if (!link_survey(link, survey->sheet, begin(survey, "network", LINK_WEIGHT), &error)) {
		log_warning("%s", error.cause);
		sheet_withhold(survey->sheet, "network", error.cause);
	}
	link_close(link);

	struct rdma *rdma = rdma_open("", &error);

	if (rdma && json_at(survey->sheet, "network"))
		log_warning(
			"this node has RDMA, and the network's figures are TCP's; for MPI jobs, "
			"write the fabric's in their place");
	rdma_close(rdma);
}

/* The counters are the whole node's, so they tell nothing of a part of it. */
static struct rapl *open_power(json_t *sheet, const struct machine *machine)
{
	struct error error;

	if (json_at(sheet, "watts"))
		return NULL;

	bool is_whole = machine->allocated_cores == machine->cores &&
			!(json_number_at(sheet, "quota_cores") < machine->cores);
	struct rapl *rapl = is_whole ? rapl_open("", survey_now_s(), &error) : NULL;

	if (!rapl)
		sheet_withhold(sheet, "watts",
			       is_whole ? error.cause : "the allocation is only part of the node");
	return rapl;
}

static double energy_j(struct rapl *rapl)
{
	struct rapl_energy energy = rapl_poll(rapl, survey_now_s());

	return energy.package_j + either(energy.dram_j, 0);
}

static void survey_power(struct survey *survey, struct rapl *rapl, struct node *node)
{
	double slice_s = (begin(survey, "power", POWER_WEIGHT) - survey_now_s()) / 4;
	CLEANUP(readings_free) struct readings readings = {0};

	/* The first slice lets the clock rates settle. */
	for (int slice = 0; slice < 4; slice++) {
		double start_s = survey_now_s(), before_j = energy_j(rapl);

		node_load(node, slice_s);
		if (slice)
			readings_add(&readings, energy_j(rapl) - before_j,
				     survey_now_s() - start_s);
	}
	if (readings.work > 0)
		sheet_set(survey->sheet, "watts", json_count(readings.work / readings.seconds));
	else
		sheet_withhold(survey->sheet, "watts", "the energy counters stood still");
}

static void enter_conditions(const struct survey *survey, const struct machine *machine,
			     double hindrance)
{
	bool has_quota = json_number_at(survey->sheet, "quota_cores") < machine->allocated_cores;

	sheet_set(survey->sheet, "survey.host", json_text(machine->host_name));
	sheet_set(survey->sheet, "survey.ended_at", json_moment(time(NULL)));
	sheet_set(survey->sheet, "survey.wall_s", json_figure(survey_now_s() - survey->start_s));
	if (hindrance > NOTABLE_HINDRANCE && !has_quota)
		log_warning(
			"other work had the cores for %s of the time; survey again when the node "
			"is quiet",
			SHARE_TEXT(hindrance));
}

static void measure(struct survey *survey, const struct machine *machine, struct link *link)
{
	const struct survey_plan *plan = survey->plan;
	double memory_bytes = json_number_at(survey->sheet, "memory.bytes");
	struct rapl *rapl = open_power(survey->sheet, machine);

	survey->weight_left = 2 * NODE_WEIGHT + STORAGE_WEIGHT + (plan->peer ? LINK_WEIGHT : 0) +
			      (rapl ? POWER_WEIGHT : 0);

	double until_s = begin(survey, "cores, caches and memory", NODE_WEIGHT);
	struct node *node = node_open(machine, memory_bytes);

	node_measure(node, until_s);
	if (rapl)
		survey_power(survey, rapl, node);
	rapl_close(rapl);
	survey_link(survey, link);
	array_each (folder, &plan->folders) {
		AUTO_FREE char *subject = alloc_printf("storage at %s", *folder);

		storage_survey(survey->sheet, *folder, memory_bytes,
			       begin(survey, subject, STORAGE_WEIGHT / plan->folders.count));
	}
	node_measure(node, begin(survey, "cores, caches and memory again", NODE_WEIGHT));
	node_enter(node, survey->sheet);
	enter_conditions(survey, machine, node_hindrance(node));
	node_close(node);
}

json_t *survey_run(const struct survey_plan *plan, struct error *error)
{
	CLEANUP(machine_free) struct machine machine = {0};
	CLEANUP(link_close) struct link link = {0};
	double start_s = survey_now_s();

	array_each (folder, &plan->folders)
		if (!storage_check(*folder, error))
			return NULL;
	if (!machine_read(&machine, "", getpid(), error) ||
	    (plan->peer && !link_open(&link, plan->peer, error)))
		return NULL;

	struct survey survey = {.plan = plan,
				.sheet = alloc_checked(json_object()),
				.start_s = start_s,
				.end_s = start_s + (plan->is_quick ? QUICK_S : FULL_S)};

	enter_plan(survey.sheet, plan, &machine);
	inventory_enter(survey.sheet, &machine);
	measure(&survey, &machine, &link);
	return survey.sheet;
}
