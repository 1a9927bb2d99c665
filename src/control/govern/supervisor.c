#include "control/govern/supervisor.h"

#include "base/clock.h"
#include "control/govern/readout.h"
#include "control/govern/shares.h"

/* Each change is a line of the log, and makes the kernel walk all of its cgroups. */
#define IGNORED_RISE 0.05
#define IGNORED_FALL 0.1
#define IGNORED_CORES 0.01
/* Between intervals it looks for bursts, twice in a period of the quota. */
#define GLANCE_S 0.05

static struct member *take_member(struct node *node, const struct terms *terms)
{
	array_each (member, &node->members) {
		if (!*member || !terms_are_for_one((*member)->terms, terms))
			continue;
		(*member)->terms = terms;
		(*member)->next_look_s = (*member)->look_pause_s = 0;
		(*member)->answers_at_look = (*member)->gauge.whole.answers;
		return TAKE(*member);
	}
	return member_new(terms);
}

void supervisor_adopt_terms(struct node *node, const struct node_terms *terms)
{
	__typeof__(node->members) kept = {0};

	array_each (container, &terms->containers)
		array_push(&kept, {take_member(node, container)});
	array_each (member, &node->members)
		if (*member)
			member_free(*member, node);
	array_free(&node->members);
	node->members = kept;
	node->due_s = 0;
}

static double quota_of(const struct claim *claim)
{
	return ((const struct member *)claim->owner)->quota_cores;
}

static bool is_near_enough(const struct claim *claim)
{
	const struct member *member = claim->owner;
	double quota = member->quota_cores, change = claim->granted_cores - quota;

	return member->changes && !member->is_overwritten && quota >= claim->floor_cores &&
	       quota <= member->terms->ceiling_cores &&
	       change < fmax(IGNORED_RISE * quota, IGNORED_CORES) &&
	       -change < fmax(IGNORED_FALL * quota, IGNORED_CORES);
}

/* Cuts come first, and small ones only where the room is needed. The sum is never too high. */
static void apply(struct node *node, const struct claim *claims, size_t count,
		  double capacity_cores)
{
	const struct claim *end = claims + count;
	double excess_cores = -capacity_cores;

	for (const struct claim *claim = claims; claim < end; claim++)
		excess_cores += is_near_enough(claim) ? quota_of(claim) : claim->granted_cores;
	for (const struct claim *claim = claims; claim < end; claim++) {
		double cut_cores = quota_of(claim) - claim->granted_cores;
		bool is_small = is_near_enough(claim);

		if (cut_cores < 0 || (is_small && (!cut_cores || excess_cores <= 0)))
			continue;
		excess_cores -= is_small ? cut_cores : 0;
		member_set_quota(claim->owner, node, claim->granted_cores);
	}
	for (const struct claim *claim = claims; claim < end; claim++)
		if (claim->granted_cores > quota_of(claim) && !is_near_enough(claim))
			member_set_quota(claim->owner, node, claim->granted_cores);
}

static void share_out(struct node *node, const struct node_terms *terms)
{
	ARRAY(struct claim) claims = {0};

	array_each (each, &node->members) {
		struct member *member = *each;
		double floor_cores = member->terms->floor_cores,
		       wanted_cores = member->controller.wanted_cores;

		/* It takes what someone else's quota lets it, whatever its priority. */
		if (member->is_yielding)
			floor_cores = wanted_cores = fmin(wanted_cores, member->quota_cores);
		if (wanted_cores)
			array_push(&claims, {member->terms->priority, floor_cores, wanted_cores,
					     .owner = member});
	}
	shares_divide(claims.items, claims.count, terms->capacity_cores);
	apply(node, claims.items, claims.count, terms->capacity_cores);
	array_free(&claims);
}

bool supervisor_tick(struct node *node, const struct node_terms *terms, double *pause_s)
{
	double now_s = clock_now_s();
	bool is_due = now_s >= node->due_s - GLANCE_S / 2, has_news = false, has_requests = false;

	node->due_s = is_due ? now_s + terms->interval_s : node->due_s;
	array_each (member, &node->members) {
		if (is_due || member_is_overrun(*member, node, now_s))
			has_news |= member_observe(*member, node, now_s);
		has_requests |= (*member)->seen.goal_s > 0;
	}
	if (has_news)
		share_out(node, terms);
	*pause_s = fmin(node->due_s - now_s, has_requests ? GLANCE_S : INFINITY);
	return is_due;
}

void supervisor_add_metrics(const struct node *node, struct metric_set *set)
{
	array_each (member, &node->members)
		readout_add_metrics(*member, set);
}

void supervisor_close(struct node *node)
{
	supervisor_adopt_terms(node, &(struct node_terms){0});
	serving_unload(&node->serving);
}
