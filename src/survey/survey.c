#include "survey/survey.h"

#include <time.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "host/rapl.h"
#include "host/rdma.h"
#include "survey/inventory.h"
#include "survey/network.h"
#include "survey/node.h"
#include "survey/storage.h"

/* The survey must end within 60 s, or 10 s, and a stage's last pass may overrun. */
#define FULL_S 45
#define QUICK_S 8
#define NOTABLE_INTERFERENCE 0.15

/* Each stage's share of the time. The node is measured first, and again at the end. */
#define NODE_WEIGHT 1.5
#define STORAGE_WEIGHT 4.0
#define NETWORK_WEIGHT 1.2
#define POWER_WEIGHT 0.5

struct survey_progress {
	const struct survey_settings *settings;
	struct target *target;
	double start_s, end_s, weight_left;
};

/* Returns when the stage must end. A stage that overruns shortens the later ones. */
static double begin(struct survey_progress *survey, const char *subject, double weight)
{
	double now_s = survey_now_s(), share = weight / survey->weight_left;

	survey->weight_left -= weight;
	survey->settings->progress(subject,
				   (now_s - survey->start_s) / (survey->end_s - survey->start_s));
	return now_s + share * (survey->end_s - now_s);
}

static void store_settings(struct target *target, const struct survey_settings *settings,
			   const struct machine *machine)
{
	array_each (pattern, &settings->hosts)
		text_list_add(&target->hosts, *pattern);
	if (!settings->hosts.count)
		text_list_add(&target->hosts, machine->host_name);
	text_set(&target->name, settings->name ?: machine->host_name);
	target->nodes = settings->nodes;
	target->price_per_hour = settings->price_per_hour;
	target->watts = figure_rounded(settings->watts);
}

static void survey_network(struct survey_progress *survey, struct peer_process *peer)
{
	struct error error;

	if (!peer->launcher) {
		survey_explain_key(
			survey->target, "network",
			"there is no second node; give one with --peer, or allocate two nodes");
		return;
	}
	if (!network_survey(peer, survey->target, begin(survey, "network", NETWORK_WEIGHT),
			    &error)) {
		log_warning("%s", error.cause);
		survey_explain_key(survey->target, "network", error.cause);
	}
	network_stop_peer(peer);

	struct rdma *rdma = rdma_open("", &error);

	if (rdma && !isnan(survey->target->network.bandwidth_bytes_per_s))
		log_warning("this node has RDMA, but the network was measured over TCP; for MPI "
			    "jobs, replace the target's network figures with the fabric's");
	rdma_close(rdma);
}

/* RAPL counts the whole node, so it cannot give the power of a partial allocation. */
static struct rapl *open_power(struct target *target, const struct machine *machine)
{
	struct error error;

	if (!isnan(target->watts))
		return NULL;

	bool is_whole = machine->allocated_cores == machine->cores &&
			!(target->quota_cores < machine->cores);
	struct rapl *rapl = is_whole ? rapl_open("", survey_now_s(), &error) : NULL;

	if (!rapl)
		survey_explain(target, &target->watts,
			       is_whole ? error.cause : "the allocation is only part of the node");
	return rapl;
}

static double energy_j(struct rapl *rapl)
{
	struct rapl_energy energy = rapl_poll(rapl, survey_now_s());

	return energy.package_j + either(energy.dram_j, 0);
}

static void survey_power(struct survey_progress *survey, struct rapl *rapl,
			 struct node_survey *node)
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
		survey->target->watts = round(readings.work / readings.seconds);
	else
		survey_explain(survey->target, &survey->target->watts,
			       "the RAPL energy counters did not advance");
}

static void store_conditions(const struct survey_progress *survey, const struct machine *machine,
			     double interference)
{
	bool has_quota = survey->target->quota_cores < machine->allocated_cores;

	text_set(&survey->target->survey.host, machine->host_name);
	text_set(&survey->target->survey.ended_at, UTC_TEXT(time(NULL)));
	survey->target->survey.wall_s = survey_now_s() - survey->start_s;
	if (interference > NOTABLE_INTERFERENCE && !has_quota)
		log_warning("other processes used the cores for %s of the time; repeat the survey "
			    "when the node is idle",
			    SHARE_TEXT(interference));
}

static void measure(struct survey_progress *survey, const struct machine *machine,
		    struct peer_process *peer)
{
	const struct survey_settings *settings = survey->settings;
	struct rapl *rapl = open_power(survey->target, machine);

	survey->weight_left = 2 * NODE_WEIGHT + STORAGE_WEIGHT +
			      (settings->peer ? NETWORK_WEIGHT : 0) + (rapl ? POWER_WEIGHT : 0);

	double until_s = begin(survey, "cores, caches and memory", NODE_WEIGHT);
	struct node_survey *node = node_open(machine, survey->target);

	node_measure(node, until_s);
	if (rapl)
		survey_power(survey, rapl, node);
	rapl_close(rapl);
	survey_network(survey, peer);
	array_each (folder, &settings->folders) {
		AUTO_FREE char *subject = alloc_printf("storage at %s", *folder);

		storage_survey(survey->target, *folder,
			       begin(survey, subject, STORAGE_WEIGHT / settings->folders.count));
	}
	node_measure(node, begin(survey, "cores, caches and memory again", NODE_WEIGHT));
	node_store(node);
	store_conditions(survey, machine, node_interference(node));
	node_close(node);
}

bool survey_run(const struct survey_settings *settings, struct target *target, struct error *error)
{
	CLEANUP(machine_free) struct machine machine = {0};
	CLEANUP(network_stop_peer) struct peer_process peer = {0};
	double start_s = survey_now_s();

	array_each (folder, &settings->folders)
		if (!storage_check(*folder, error))
			return false;
	if (!machine_read(&machine, "", getpid(), error) ||
	    (settings->peer && !network_start_peer(&peer, settings->peer, error)))
		return false;

	struct survey_progress survey = {.settings = settings,
					 .target = target,
					 .start_s = start_s,
					 .end_s =
						 start_s + (settings->is_quick ? QUICK_S : FULL_S)};

	store_settings(target, settings, &machine);
	inventory_read(target, &machine);
	measure(&survey, &machine, &peer);
	schema_normalize(target_schema(), target);
	return true;
}
